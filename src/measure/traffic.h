// Finding the limit of any call from its tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse::measure {

struct Limit {
  /// What GB/s counts: each tensor once.
  double bytes = 0;
  /// As `limit_loops` gives them. Empty if there is no loop for such tensors.
  std::vector<std::function<void()>> loops{};
};

/// `rows` and `cols` are the plan's. Tensors that are left out may be among the inputs.
Limit limit_of(const std::vector<ConstTensorView>& inputs, const std::vector<TensorView>& outputs,
               std::int64_t rows, std::int64_t cols, int threads);

}  // namespace normfuse::measure
