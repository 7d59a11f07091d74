// A decoder's inner loop: plan once, then run on your own buffers, with the residual updated in
// place.
#include <normfuse/normfuse.h>

#include <cstdio>
#include <vector>

int main() {
  using normfuse::Float16;
  constexpr int kHidden = 4096;

  const normfuse::TensorDesc token{normfuse::DType::float16, {1, kHidden}};
  const normfuse::TensorDesc weights{normfuse::DType::float16, {kHidden}};
  const normfuse::Plan plan("AddRmsNormCast", {token, token, weights}, /*outputs=*/{},
                            {{"epsilon", 1e-5}, {"rounding", "llama"}});
  std::vector<std::byte> workspace(plan.workspace_size());

  std::vector<Float16> residual(kHidden, Float16(0));
  const std::vector<Float16> update(kHidden, Float16(2));
  const std::vector<Float16> gamma(kHidden, Float16(0.5));
  std::vector<float> y1(kHidden);
  std::vector<Float16> y2(kHidden);
  float rstd = 0;

  for (int layer = 0; layer < 4; ++layer) {
    plan.run({update.data(), residual.data(), gamma.data()},
             {y1.data(), y2.data(), &rstd, residual.data()}, {.workspace = workspace});
  }
  std::printf("residual = %g, rstd = %g, y = %g\n", float(residual[0]), rstd, y1[0]);
}
