// One call that allocates its outputs.
#include <normfuse/normfuse.h>

#include <algorithm>
#include <cstdio>

int main() {
  using normfuse::BFloat16;
  using normfuse::DType;

  normfuse::Tensor x1(DType::bfloat16, {8, 4096});
  normfuse::Tensor x2(DType::bfloat16, {8, 4096});
  normfuse::Tensor gamma(DType::bfloat16, {4096});
  std::ranges::fill(x1.values<BFloat16>(), BFloat16(1));
  std::ranges::fill(x2.values<BFloat16>(), BFloat16(3));
  std::ranges::fill(gamma.values<BFloat16>(), BFloat16(1.5));

  auto [y1, y2, rstd, x] = normfuse::add_rms_norm_cast(x1, x2, gamma, {.epsilon = 1e-5});

  std::printf("x = %g, rstd = %g, y = %g\n", float(x.values<BFloat16>()[0]),
              rstd.values<float>()[0], y1.values<float>()[0]);
}
