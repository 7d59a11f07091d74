#include "reference/norms.h"

#include <cmath>

#include "reference/numbers.h"

namespace normfuse::reference {
namespace {

double to_float32(double value) { return round_to(DType::float32, value); }

}  // namespace

std::vector<Expected> add_rms_norm_cast(const ConstTensorView& x1, const ConstTensorView& x2,
                                        const ConstTensorView& gamma,
                                        const AddRmsNormOptions& options) {
  const DType dtype = x1.desc.dtype;
  const bool once = options.rounding == Rounding::once;
  const bool llama = options.rounding == Rounding::llama;
  const std::vector<double> a = read(x1);
  const std::vector<double> b = read(x2);
  std::vector<double> weights = read(gamma);
  if (options.gamma_offset != 0) {
    for (double& weight : weights) weight = to_float32(weight + to_float32(options.gamma_offset));
  }

  Expected y1;
  Expected y2;
  Expected rstd;
  Expected x;
  const std::size_t cols = weights.size();
  std::vector<double> v(cols);
  for (std::size_t first = 0; first < a.size(); first += cols) {
    double squares = 0;
    for (std::size_t i = 0; i < cols; ++i) {
      const double sum = to_float32(a[first + i] + b[first + i]);
      x.add_rounded(dtype, sum, 0);
      v[i] = once ? sum : x.values.back();
      squares += v[i] * v[i];
    }
    const double scale =
        1 / std::sqrt(squares / static_cast<double>(cols) + to_float32(options.epsilon));
    rstd.add_float32(scale);

    const DType normalised_dtype = llama ? dtype : DType::float32;
    for (std::size_t i = 0; i < cols; ++i) {
      const double normalised = std::isinf(v[i]) && std::isinf(squares) ? v[i] : v[i] * scale;
      const double y = (llama ? round_to(dtype, normalised) : normalised) * weights[i];
      y2.add_rounded(dtype, y, llama ? 2 : 1);
      if (once) {
        y1.add_float32(y);
      } else {
        y1.add(y2.values.back(), y2.tolerances.back());
      }
      // A subnormal intermediate is only good to its own last place.
      if (normalised != 0 && std::abs(normalised) < least_normal(normalised_dtype)) {
        const double slack = spacing(normalised_dtype, normalised) * std::abs(weights[i]);
        y1.loosen_last(slack);
        y2.loosen_last(slack);
      }
    }
  }
  return {y1, y2, rstd, x};
}

}  // namespace normfuse::reference
