// A cast's rounding modes, on float32 vectors.
#if defined(NORMFUSE_CPU_CAST_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_CAST_ROUNDING_INL_H
#undef NORMFUSE_CPU_CAST_ROUNDING_INL_H
#else
#define NORMFUSE_CPU_CAST_ROUNDING_INL_H
#endif

#include "cpu/lanes/convert-inl.h"

#include "normfuse/elementwise.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

HWY_INLINE VF splat_float(float value) { return hn::Set(DF(), value); }

/// Brings finite values within [least, most].
HWY_INLINE VF clamp_finite(VF v, float least, float most) {
  const auto is_finite = hn::Lt(hn::Abs(v), float_of(splat(0x7F800000)));
  return hn::IfThenElse(is_finite, hn::Min(hn::Max(v, splat_float(least)), splat_float(most)), v);
}

/// To a whole number, but for what a conversion does: to nearest for `rint`, else toward zero.
template <CastMode kMode>
HWY_INLINE VF round_for_integer(VF v) {
  if constexpr (kMode == CastMode::floor) return hn::Floor(v);
  if constexpr (kMode == CastMode::ceil) return hn::Ceil(v);
  // A whole half would carry the last number below a tie over it.
  if constexpr (kMode == CastMode::round)
    return hn::Add(v, hn::CopySignToAbs(splat_float(0x1.fffffep-2F), v));
  return v;
}

/// Leaves the result in the upper half of each lane. Takes no NaN with a lower payload.
template <CastMode kMode>
HWY_INLINE VU round_to_bfloat16(VF v) {
  const VU lower = splat(0xFFFF);
  const VU bits = bits_of(v);
  const VU lower_if_negative =
      hn::ShiftRight<16>(hn::BitCast(DU(), hn::BroadcastSignBit(hn::BitCast(DI(), v))));
  if constexpr (kMode == CastMode::floor) return hn::Add(bits, lower_if_negative);
  if constexpr (kMode == CastMode::ceil) return hn::Add(bits, hn::Xor(lower_if_negative, lower));
  if constexpr (kMode == CastMode::round) return hn::Add(bits, splat(0x8000));
  if constexpr (kMode == CastMode::odd) return hn::Or(bits, hn::Add(hn::And(bits, lower), lower));
  return kMode == CastMode::trunc ? bits : bf16::to_upper_half(v);
}

inline constexpr float kLargestFloat16 = 65504;

// The last bit moves a tie outward, and moves nothing else across one. Inf would become NaN.
HWY_INLINE VF break_ties_outward(VF v) {
  const VF moved = hn::Or(v, float_of(splat(1)));
  return hn::IfThenElse(hn::Eq(moved, moved), moved, v);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2

// The instruction has most of the modes, which Highway does not offer.
template <int kDirection>
HWY_INLINE hn::Vec<DStep> convert_to_float16(VF a, VF b) {
  using Half = hn::Vec<DHalfStep>;
#if HWY_TARGET == HWY_AVX3
  return hn::Combine(DStep(), Half{_mm512_maskz_cvtps_ph(0xFFFF, b.raw, kDirection)},
                     Half{_mm512_maskz_cvtps_ph(0xFFFF, a.raw, kDirection)});
#else
  return hn::Combine(DStep(), Half{_mm256_cvtps_ph(b.raw, kDirection)},
                     Half{_mm256_cvtps_ph(a.raw, kDirection)});
#endif
}

template <CastMode kMode>
HWY_INLINE hn::Vec<DStep> round_to_float16(VF a, VF b) {
  if constexpr (kMode == CastMode::floor) return convert_to_float16<_MM_FROUND_TO_NEG_INF>(a, b);
  if constexpr (kMode == CastMode::ceil) return convert_to_float16<_MM_FROUND_TO_POS_INF>(a, b);
  if constexpr (kMode == CastMode::trunc) return convert_to_float16<_MM_FROUND_TO_ZERO>(a, b);
  if constexpr (kMode == CastMode::odd) {
    const auto below = convert_to_float16<_MM_FROUND_TO_NEG_INF>(a, b);
    const auto above = convert_to_float16<_MM_FROUND_TO_POS_INF>(a, b);
    return hn::IfThenElse(hn::TestBit(below, hn::Set(DStep(), 1)), below, above);
  }
  if constexpr (kMode == CastMode::round) {
    a = break_ties_outward(a);
    b = break_ties_outward(b);
  }
  return convert_to_float16<_MM_FROUND_TO_NEAREST_INT>(a, b);
}

template <CastMode kMode>
HWY_INLINE void store_as_float16(VF a, VF b, Float16* to) {
  hn::StoreU(round_to_float16<kMode>(a, b), DStep(), as_uint16(to));
}

#else

// Leaves a value that rounding to nearest turns into the right one. Counting in float16's steps
// makes subnormals no special case.
template <CastMode kMode>
HWY_INLINE VF round_for_float16(VF v) {
  if constexpr (kMode == CastMode::rint) return v;
  if constexpr (kMode == CastMode::round) return break_ties_outward(v);
  // An overflow gives the largest finite value, on each side where the mode does not round outward.
  v = clamp_finite(v, kMode == CastMode::floor ? -0x1p16F : -kLargestFloat16,
                   kMode == CastMode::ceil ? 0x1p16F : kLargestFloat16);
  const VF binade = hn::Max(hn::And(v, float_of(splat(0x7F800000))), splat_float(0x1p-14F));
  const VU step = hn::Sub(bits_of(binade), splat(10 << 23));
  VF steps = hn::Mul(v, float_of(hn::Sub(splat(254 << 23), step)));
  if constexpr (kMode == CastMode::odd) {
    const VF half = hn::Mul(steps, splat_float(0.5F));
    steps = hn::Add(hn::Floor(half), hn::Ceil(half));
  } else {
    steps = kMode == CastMode::trunc ? hn::Trunc(steps) : round_for_integer<kMode>(steps);
  }
  return hn::CopySign(hn::Mul(steps, float_of(step)), v);
}

template <CastMode kMode>
HWY_INLINE void store_as_float16(VF a, VF b, Float16* to) {
  Steps<float>::store(Whole(), round_for_float16<kMode>(a), round_for_float16<kMode>(b), to);
}

#endif

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
