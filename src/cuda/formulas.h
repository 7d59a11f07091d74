// The formulas that have kernels on a GPU, on its two kinds of lanes.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>
#include <string_view>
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
NORMFUSE_INLINE V divide(const V& a, const V& b) { return for_each_lane(std::divides(), a, b); }
NORMFUSE_INLINE V negate(const V& v) { return for_each_lane(std::negate(), v); }
NORMFUSE_INLINE V mul_sub(const V& a, const V& b, const V& c) { return mul_add(a, b, negate(c)); }
NORMFUSE_INLINE V neg_mul_add(const V& a, const V& b, const V& c) {
  return mul_add(negate(a), b, c);
}
// These keep a NaN.
NORMFUSE_INLINE V at_least(const V& v, float least) {
  return for_each_lane([least](float x) { return x < least ? least : x; }, v);
}
NORMFUSE_INLINE V at_most(const V& v, float most) {
  return for_each_lane([most](float x) { return x > most ? most : x; }, v);
}
NORMFUSE_INLINE V as_exponent(const V& v) {
  return for_each_lane(
      [](float x) { return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x) << 23); }, v);
}

#include "cuda/all_formulas-inl.h"

}  // namespace fast

namespace exact {

#include "formulas/exact_lanes-inl.h"

#include "cuda/all_formulas-inl.h"  // NOLINT(readability-duplicate-include): for these lanes

}  // namespace exact

#define NORMFUSE_ON_BOTH_LANES(name)                 \
  struct name {                                      \
    static constexpr std::string_view kName = #name; \
    using Fast = fast::name;                         \
    using Exact = exact::name;                       \
  }

NORMFUSE_ON_BOTH_LANES(GatedActivation);
NORMFUSE_ON_BOTH_LANES(GatedActivationGrad);
NORMFUSE_ON_BOTH_LANES(GatedRmsNorm);
NORMFUSE_ON_BOTH_LANES(GatedRmsNormGrad);
NORMFUSE_ON_BOTH_LANES(LayerNorm);
NORMFUSE_ON_BOTH_LANES(LayerNormGrad);
NORMFUSE_ON_BOTH_LANES(RmsNorm);
NORMFUSE_ON_BOTH_LANES(RmsNormGrad);
NORMFUSE_ON_BOTH_LANES(RmsNormRope);
NORMFUSE_ON_BOTH_LANES(Rope);
NORMFUSE_ON_BOTH_LANES(RopeGrad);
NORMFUSE_ON_BOTH_LANES(Unchanged);

}  // namespace normfuse::cuda
