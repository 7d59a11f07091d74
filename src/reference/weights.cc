#include "reference/weights.h"

#include <algorithm>

#include "reference/numbers.h"

namespace normfuse::reference {

std::size_t row_axes(const ConstTensorView& gamma, const ConstTensorView& beta,
                     const Settings& settings) {
  const std::size_t rank = std::max(gamma.desc.shape.size(), beta.desc.shape.size());
  return settings.is_axes_given || rank == 0 ? settings.axes : rank;
}

Weights::Weights(const ConstTensorView& tensor, const Dims& x, std::size_t axes, double absent,
                 double offset) {
  for (std::size_t back = 1; back <= axes; ++back) cols *= x[x.size() - back];
  const auto in_front = [&](const Dims& shape) {
    return Dims(std::span(shape.begin(), std::max(shape.size(), axes) - axes));
  };
  rows = broadcast_indices(in_front(tensor.desc.shape), in_front(x));
  values = tensor.desc.dtype == DType::none ? std::vector(cols, absent) : read(tensor);
  if (offset == 0) return;
  for (double& weight : values)
    weight = round_to(DType::float32, weight + round_to(DType::float32, offset));
}

Expected expect_totals(const std::vector<Total>& totals, const Variation& variation) {
  Expected expected;
  for (const Total& total : totals)
    expected.add_from_terms(DType::float32, total.value, total.weight(variation));
  return expected;
}

}  // namespace normfuse::reference
