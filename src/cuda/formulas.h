// The formulas that have kernels on a GPU, on its two kinds of lanes.
#pragma once

#include <array>
#include <cmath>
#include <functional>
#include <type_traits>

#include "cuda/convert.h"
#include "formulas/form.h"

namespace normfuse::cuda {

/// A thread's pack of columns. A float32 pack has only half as many, and the compiler drops the
/// work on the others.
using Lanes = Floats<kPackBytes / 2>;

namespace fast {

using V = Lanes;

NORMFUSE_INLINE V for_each_lane(const auto& function, const auto&... v) {
  V result;
  NORMFUSE_UNROLL
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = function(v[i]...);
  return result;
}

NORMFUSE_INLINE V constant(float value) {
  return for_each_lane([value] { return value; });
}
NORMFUSE_INLINE V to_float32(const V& v) { return v; }
NORMFUSE_INLINE V add(const V& a, const V& b) { return for_each_lane(std::plus(), a, b); }
NORMFUSE_INLINE V sub(const V& a, const V& b) { return for_each_lane(std::minus(), a, b); }
NORMFUSE_INLINE V mul(const V& a, const V& b) { return for_each_lane(std::multiplies(), a, b); }
NORMFUSE_INLINE V mul_add(const V& a, const V& b, const V& c) {
  return for_each_lane([](float x, float y, float z) { return std::fma(x, y, z); }, a, b, c);
}

#include "formulas/row-inl.h"

#include "formulas/rows/layer_norm-inl.h"
#include "formulas/rows/rms_norm-inl.h"

}  // namespace fast

namespace exact {

#include "formulas/exact_lanes-inl.h"

// NOLINTBEGIN(readability-duplicate-include): each kind of lane has its own copy
#include "formulas/row-inl.h"

#include "formulas/rows/layer_norm-inl.h"
#include "formulas/rows/rms_norm-inl.h"
// NOLINTEND(readability-duplicate-include)

}  // namespace exact

struct LayerNorm {
  using Fast = fast::LayerNorm;
  using Exact = exact::LayerNorm;
};

struct RmsNorm {
  using Fast = fast::RmsNorm;
  using Exact = exact::RmsNorm;
};

}  // namespace normfuse::cuda
