// The CPU's lanes for formulas: V is one step, which is two float32 vectors.
#if defined(NORMFUSE_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_LANES_INL_H
#undef NORMFUSE_CPU_LANES_INL_H
#else
#define NORMFUSE_CPU_LANES_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include <array>
#include <cmath>

#include "formulas/form.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

#if HWY_HAVE_SCALABLE
// An SVE vector cannot be a member.
using V = svfloat32x2_t;
HWY_INLINE V join(VF a, VF b) { return svcreate2_f32(a, b); }
HWY_INLINE VF first(const V& v) { return svget2_f32(v, 0); }
HWY_INLINE VF second(const V& v) { return svget2_f32(v, 1); }
#else
struct V {
  VF a;
  VF b;
};
HWY_INLINE V join(VF a, VF b) { return {a, b}; }
HWY_INLINE VF first(const V& v) { return v.a; }
HWY_INLINE VF second(const V& v) { return v.b; }
#endif

// Gives a function on V that does the same to both of its vectors. The first goes first: stores
// tend to follow that order, and out of order they are slow on rows that straddle cache lines.
#undef NORMFUSE_ON_BOTH
#define NORMFUSE_ON_BOTH(name, function)    \
  HWY_INLINE V name(const auto&... v) {     \
    const VF a = function(first(v)...);     \
    return join(a, function(second(v)...)); \
  }

NORMFUSE_ON_BOTH(add, hn::Add)
NORMFUSE_ON_BOTH(sub, hn::Sub)
NORMFUSE_ON_BOTH(mul, hn::Mul)
NORMFUSE_ON_BOTH(divide, hn::Div)
NORMFUSE_ON_BOTH(negate, hn::Neg)
/// `a * b + c`, `a * b - c` and `c - a * b`. They are fused where the target can.
NORMFUSE_ON_BOTH(mul_add, hn::MulAdd)
NORMFUSE_ON_BOTH(mul_sub, hn::MulSub)
NORMFUSE_ON_BOTH(neg_mul_add, hn::NegMulAdd)

HWY_INLINE V constant(float value) { return join(hn::Set(DF(), value), hn::Set(DF(), value)); }

/// Marks a rounding that the slow path's float64 lanes must make too. It builds V anew, which also
/// serves after a branch: GCC 12 would copy a `const V` that has two sources through memory, in
/// pieces that stall the loads.
HWY_INLINE V to_float32(const V& v) { return join(first(v), second(v)); }

// These keep a NaN. Highway's Min and Max do so only on x86, and only in their second argument.
#if HWY_TARGET == NORMFUSE_NEON
HWY_INLINE VF keeping_nan_max(VF bound, VF v) { return VF{vmaxq_f32(bound.raw, v.raw)}; }
HWY_INLINE VF keeping_nan_min(VF bound, VF v) { return VF{vminq_f32(bound.raw, v.raw)}; }
#elif HWY_TARGET == HWY_SVE
HWY_INLINE VF keeping_nan_max(VF bound, VF v) { return svmax_f32_x(svptrue_b32(), v, bound); }
HWY_INLINE VF keeping_nan_min(VF bound, VF v) { return svmin_f32_x(svptrue_b32(), v, bound); }
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE VF keeping_nan_max(VF bound, VF v) { return hn::Max(bound, v); }
HWY_INLINE VF keeping_nan_min(VF bound, VF v) { return hn::Min(bound, v); }
#else
HWY_INLINE VF keeping_nan_max(VF bound, VF v) { return hn::IfThenElse(hn::Lt(v, bound), bound, v); }
HWY_INLINE VF keeping_nan_min(VF bound, VF v) { return hn::IfThenElse(hn::Gt(v, bound), bound, v); }
#endif
HWY_INLINE V at_least(const V& v, float least) {
  const VF bound = hn::Set(DF(), least);
  return join(keeping_nan_max(bound, first(v)), keeping_nan_max(bound, second(v)));
}
HWY_INLINE V at_most(const V& v, float most) {
  const VF bound = hn::Set(DF(), most);
  return join(keeping_nan_min(bound, first(v)), keeping_nan_min(bound, second(v)));
}

/// The power of 2 whose exponent field is the last 8 bits of a float32.
HWY_INLINE V as_exponent(const V& biased) {
  return join(float_of(hn::ShiftLeft<23>(bits_of(first(biased)))),
              float_of(hn::ShiftLeft<23>(bits_of(second(biased)))));
}

#if !HWY_NATIVE_FMA
HWY_NOINLINE inline VF fuse_in_software(float a, VF b, VF c) {
  HWY_ALIGN std::array<float, kMaxStep> values;
  hn::Store(c, DF(), values.data());
  hn::Store(b, DF(), values.data() + lanes());
  for (std::size_t i = 0; i < lanes(); ++i) values[i] = std::fma(a, values[lanes() + i], values[i]);
  return hn::Load(DF(), values.data());
}
#endif

/// `a * b + c` with one rounding, on every target.
HWY_INLINE V always_fused_mul_add(float a, const V& b, const V& c) {
#if !HWY_NATIVE_FMA
  if (std::abs(a) != 1)
    return join(fuse_in_software(a, first(b), first(c)), fuse_in_software(a, second(b), second(c)));
#endif
  return mul_add(constant(a), b, c);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
