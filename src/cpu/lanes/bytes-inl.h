// int8 and fp8 to and from float32 vectors, in element order. On its way to memory a code is a
// number from -128 to 127 in a 32-bit lane.
#if defined(NORMFUSE_CPU_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_BYTES_INL_H
#undef NORMFUSE_CPU_BYTES_INL_H
#else
#define NORMFUSE_CPU_BYTES_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include "normfuse/float8.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::bytes {

template <class Code>
inline constexpr bool kIsE4M3 = std::is_same_v<Code, Float8E4M3FN>;
template <class Code>
inline constexpr float kLargest = std::is_integral_v<Code> ? 127
                                  : kIsE4M3<Code>          ? 448
                                                           : 57344;
template <class Code>
inline constexpr int kFractionBits = kIsE4M3<Code> ? 3 : 2;
/// As float32 has it.
template <class Code>
inline constexpr std::uint32_t kLeastExponent = 127 - (kIsE4M3<Code> ? 6 : 14);
/// The float32 that would be the code 0x7F, a NaN, if the format went on that far.
template <class Code>
inline constexpr float kLastCode = kIsE4M3<Code> ? 480 : 114688;

/// To nearest, ties to even, for a value in the range of int8.
HWY_INLINE VI to_int8(VF v) {
#if HWY_TARGET == HWY_AVX3
  return VI{_mm512_maskz_cvtps_epi32(0xFFFF, v.raw)};
#elif HWY_TARGET == HWY_AVX2
  return VI{_mm256_cvtps_epi32(v.raw)};
#else
  const VF shift = hn::Set(DF(), 0x1.8p23F);
  return hn::BitCast(DI(), hn::Sub(bits_of(hn::Add(v, shift)), bits_of(shift)));
#endif
}

/// To nearest, ties to even, for a magnitude of at most kLastCode.
template <class Code>
HWY_INLINE VI to_float8(VF magnitude, VF sign) {
  constexpr int kShift = 23 - kFractionBits<Code>;
  const VI exponent = hn::BitCast(DI(), hn::And(bits_of(magnitude), splat(0x7F800000)));
  const VF binade = hn::BitCast(DF(), hn::Max(exponent, hn::Set(DI(), kLeastExponent<Code> << 23)));
  // The adder rounds, since the sum's last place is the format's step. That leaves the steps in
  // the sum's last bits, where the factor's own last bits cancel the exponent's bias.
  constexpr std::uint32_t kBias = (0 - ((kLeastExponent<Code> + kShift) << kFractionBits<Code>));
  const VF factor = float_of(splat((127 + kShift) << 23 | kBias % 128));
  const VU sum = bits_of(hn::MulAdd(binade, factor, magnitude));
  const VI code = hn::BitCast(DI(), hn::Add(sum, hn::ShiftRight<kShift>(sum)));
  const VI negative = hn::BroadcastSignBit(hn::BitCast(DI(), sign));
#if HWY_TARGET == HWY_AVX3
  return VI{_mm512_ternarylogic_epi32(code.raw, negative.raw, _mm512_set1_epi32(0x7F), 0xE4)};
#else
  return hn::Or(hn::And(code, hn::Set(DI(), 0x7F)), hn::ShiftLeft<7>(negative));
#endif
}

template <class Code>
HWY_INLINE VF load(const Code* from) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(from);
  const VU code = hn::PromoteTo(DU(), hn::LoadU(hn::Rebind<std::uint8_t, DF>(), first));
  const VU magnitude = hn::And(code, splat(0x7F));
  const VF count = hn::ConvertTo(DF(), hn::BitCast(DI(), magnitude));
  const VF step = float_of(splat((kLeastExponent<Code> - kFractionBits<Code>) << 23));
  const VF normal = float_of(hn::Add(hn::ShiftLeft<23 - kFractionBits<Code>>(magnitude),
                                     splat((kLeastExponent<Code> - 1) << 23)));
  VF v = hn::IfThenElse(hn::Lt(count, hn::Set(DF(), 1 << kFractionBits<Code>)),
                        hn::Mul(count, step), normal);
  // Past the largest value only a fraction of 0 is Inf, and e4m3fn has no such code.
  v = hn::IfThenElse(hn::Gt(v, hn::Set(DF(), kLargest<Code>)),
                     hn::Or(v, float_of(splat(0x7F800000))), v);
  return hn::Or(v, float_of(hn::ShiftLeft<24>(hn::Xor(code, magnitude))));
}

/// A step's codes. What is beyond int8 saturates, unless they come as even and odd ones.
template <bool kEvenOdd = false, class Access>
HWY_INLINE void store([[maybe_unused]] Access access, VI a, VI b, void* to) {
  auto* codes = static_cast<std::int8_t*>(to);
  static_assert(!kEvenOdd || HWY_TARGET == HWY_AVX3);
#if HWY_TARGET == HWY_AVX3
  if constexpr (kEvenOdd) {
    const __m512i lowest_bytes = _mm512_set4_epi32(0x0C00, 0x0800, 0x0400, 0);
    const __m512i pairs = _mm512_mask_shuffle_epi8(a.raw, 0x2222222222222222, b.raw, lowest_bytes);
    const hn::Vec256<std::int8_t> packed{_mm512_maskz_cvtepi32_epi16(0xFFFF, pairs)};
    return put(access, hn::Full256<std::int8_t>(), packed, codes);
  }
  // Half the shuffles of two separate vectors.
  const __m512i words = _mm512_packs_epi32(a.raw, b.raw);
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
  const hn::Vec512<std::int8_t> all{
      _mm512_maskz_permutexvar_epi32(0xFFFF, order, _mm512_packs_epi16(words, words))};
  put(access, hn::Full256<std::int8_t>(), hn::LowerHalf(all), codes);
#elif HWY_TARGET == HWY_AVX2
  const __m256i words = _mm256_packs_epi32(a.raw, b.raw);
  const hn::Vec256<std::int8_t> all{_mm256_permutevar8x32_epi32(
      _mm256_packs_epi16(words, words), _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0))};
  put(access, hn::Full128<std::int8_t>(), hn::LowerHalf(all), codes);
#else
  const hn::Rebind<std::int8_t, DI> d;
  hn::StoreU(hn::DemoteTo(d, a), d, codes);
  hn::StoreU(hn::DemoteTo(d, b), d, codes + lanes());
#endif
}

}  // namespace normfuse::cpu::HWY_NAMESPACE::bytes
HWY_AFTER_NAMESPACE();

#endif
