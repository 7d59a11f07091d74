// float16 to and from float32 vectors, in element order. Kernels go through convert-inl.h.
#if defined(NORMFUSE_CPU_FLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_FLOAT16_INL_H
#undef NORMFUSE_CPU_FLOAT16_INL_H
#else
#define NORMFUSE_CPU_FLOAT16_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include "normfuse/half.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::f16 {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SVE || \
    HWY_TARGET == NORMFUSE_NEON

using DF16 = hn::Rebind<hwy::float16_t, DF>;

HWY_INLINE VF load(const Float16* from) {
  return hn::PromoteTo(DF(), hn::BitCast(DF16(), hn::LoadU(DHalfStep(), as_uint16(from))));
}

HWY_INLINE VF round(VF v) { return hn::PromoteTo(DF(), hn::DemoteTo(DF16(), v)); }

template <class Access>
HWY_INLINE void store(Access access, VF a, VF b, Float16* to) {
  const DHalfStep d;
  put(access, d, hn::BitCast(d, hn::DemoteTo(DF16(), a)), as_uint16(to));
  put(access, d, hn::BitCast(d, hn::DemoteTo(DF16(), b)), as_uint16(to) + lanes());
}

#else  // No float16 in hardware, and Highway's emulation loses Inf and NaN.

inline constexpr std::uint32_t kExponentGap = (127 - 15) << 23;

// For magnitudes, which never have the sign bit set: signed comparison is the cheaper one.
HWY_INLINE auto below(VU magnitude, std::int32_t limit) {
  return hn::RebindMask(DU(), hn::Lt(hn::BitCast(DI(), magnitude), hn::Set(DI(), limit)));
}

HWY_INLINE VF from_float16(VU half) {
  const VU magnitude = hn::And(half, splat(0x7FFF));
  const VU normal = hn::Add(hn::ShiftLeft<13>(magnitude), splat(kExponentGap));
  const VF subnormal =
      hn::Mul(hn::ConvertTo(DF(), hn::BitCast(DI(), magnitude)), hn::Set(DF(), 0x1p-24F));
  VU wide = hn::IfThenElse(below(magnitude, 0x400), bits_of(subnormal), normal);
  wide = hn::Or(wide, hn::IfThenZeroElse(below(magnitude, 0x7C00), splat(0x7F800000)));
  return float_of(hn::Or(wide, hn::ShiftLeft<16>(hn::Xor(half, magnitude))));
}

HWY_INLINE VU to_float16(VF v) {
  const VU magnitude = bits_of(hn::Abs(v));
  const VU odd = hn::And(hn::ShiftRight<13>(magnitude), splat(1));
  VU half = hn::ShiftRight<13>(hn::Add(hn::Sub(magnitude, splat(kExponentGap - 0xFFF)), odd));
  // The last place of 0.5 is float16's smallest step, so the adder does the rounding.
  const VF one_half = hn::Set(DF(), 0.5F);
  const VU subnormal = hn::Sub(bits_of(hn::Add(hn::Abs(v), one_half)), bits_of(one_half));
  half = hn::IfThenElse(below(magnitude, kExponentGap + (1 << 23)), subnormal, half);
  half = hn::IfThenElse(below(magnitude, 0x47800000), half, splat(0x7C00));
  half = hn::IfThenElse(below(magnitude, 0x7F800001), half, splat(0x7E00));
  return hn::Or(half, hn::ShiftRight<16>(hn::Xor(bits_of(v), magnitude)));
}

HWY_INLINE VF load(const Float16* from) {
  return from_float16(hn::PromoteTo(DU(), hn::LoadU(DHalfStep(), as_uint16(from))));
}

HWY_INLINE VF round(VF v) { return from_float16(to_float16(v)); }

template <class Access>
HWY_INLINE void store([[maybe_unused]] Access access, VF a, VF b, Float16* to) {
#if HWY_TARGET == HWY_SCALAR
  to[0].bits = static_cast<std::uint16_t>(hn::GetLane(to_float16(a)));
  to[1].bits = static_cast<std::uint16_t>(hn::GetLane(to_float16(b)));
#else
  const DStep d;
  put(access, d, hn::ConcatEven(d, hn::BitCast(d, to_float16(b)), hn::BitCast(d, to_float16(a))),
      as_uint16(to));
#endif
}

#endif

}  // namespace normfuse::cpu::HWY_NAMESPACE::f16
HWY_AFTER_NAMESPACE();

#endif
