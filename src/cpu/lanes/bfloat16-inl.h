// bfloat16 to and from float32 vectors. Kernels go through convert-inl.h.
//
// A 32-bit lane holds two values, which a shift and a mask widen with no shuffle. So a step is its
// even elements and its odd ones, and float32 beside bfloat16 has to be put in that order too.
#if defined(NORMFUSE_CPU_BFLOAT16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_BFLOAT16_INL_H
#undef NORMFUSE_CPU_BFLOAT16_INL_H
#else
#define NORMFUSE_CPU_BFLOAT16_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include "normfuse/half.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::bf16 {

// Leaves the nearest bfloat16 in the upper half of each lane. Highway's own conversion truncates
// (1.0.3) or flushes subnormals (AVX512-BF16). A NaN must have a zero lower half: see clean_nan.
HWY_INLINE VU to_upper_half(VF v) {
  const VU bits = bits_of(v);
  // Adding a half is right except at a tie whose lower neighbour is even. There these bits are 0.
  [[maybe_unused]] const VU unless_even_tie = splat(0x17FFF);
  [[maybe_unused]] const VU half = splat(0x8000);
#if HWY_TARGET == HWY_AVX3
  const __mmask16 add = _mm512_test_epi32_mask(bits.raw, unless_even_tie.raw);
  return VU{_mm512_mask_add_epi32(bits.raw, add, bits.raw, half.raw)};
#elif HWY_TARGET == HWY_AVX2
  return hn::Add(bits, VU{_mm256_sign_epi32(half.raw, hn::And(bits, unless_even_tie).raw)});
#elif HWY_TARGET == NORMFUSE_NEON
  // A lane of ones, shifted by 17 and rounded, is the half.
  return VU{vrsraq_n_u32(bits.raw, vtstq_u32(bits.raw, unless_even_tie.raw), 17)};
#else
  return hn::Add(hn::Add(bits, splat(0x7FFF)), hn::And(hn::ShiftRight<16>(bits), splat(1)));
#endif
}

HWY_INLINE VF round(VF v) { return float_of(hn::And(to_upper_half(v), splat(0xFFFF0000))); }

HWY_INLINE void widen(VU pairs, VF& even, VF& odd) {
  even = float_of(hn::ShiftLeft<16>(pairs));
  odd = float_of(hn::And(pairs, splat(0xFFFF0000)));
}

// Beside float16, and where float32 is the most of the data, element order is the cheaper one.
HWY_INLINE VF load_in_order(const BFloat16* from) {
  return float_of(hn::ShiftLeft<16>(hn::PromoteTo(DU(), hn::LoadU(DHalfStep(), as_uint16(from)))));
}

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE VU load_pairs(const BFloat16* from) {
  return splat(from[0].bits | std::uint32_t{from[1].bits} << 16);
}

HWY_INLINE void part(VF lower, VF upper, VF& even, VF& odd) {
  even = lower;
  odd = upper;
}

HWY_INLINE void store_upper_halves(Whole /*access*/, VU a, VU b, BFloat16* to) {
  to[0].bits = static_cast<std::uint16_t>(hn::GetLane(a) >> 16);
  to[1].bits = static_cast<std::uint16_t>(hn::GetLane(b) >> 16);
}

// With one lane, the two orders are the same.
HWY_INLINE void store(Whole access, VF even, VF odd, BFloat16* to) {
  store_upper_halves(access, to_upper_half(even), to_upper_half(odd), to);
}

#else

// In element order.
template <class Access>
HWY_INLINE void store_upper_halves(Access access, VU a, VU b, BFloat16* to) {
  const DStep d;
  put(access, d, hn::ConcatOdd(d, hn::BitCast(d, b), hn::BitCast(d, a)), as_uint16(to));
}

HWY_INLINE VU load_pairs(const BFloat16* from) {
  return hn::BitCast(DU(), hn::LoadU(DStep(), as_uint16(from)));
}

HWY_INLINE void part(VF lower, VF upper, VF& even, VF& odd) {
  even = hn::ConcatEven(DF(), upper, lower);
  odd = hn::ConcatOdd(DF(), upper, lower);
}

HWY_INLINE hn::Vec<DStep> pack(VF even, VF odd) {
#if HWY_TARGET == HWY_AVX3
  // One masked shuffle both shifts and blends.
  const __m512i upper_halves = _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302);
  return {_mm512_mask_shuffle_epi8(to_upper_half(odd).raw, 0x3333333333333333,
                                   to_upper_half(even).raw, upper_halves)};
#elif HWY_TARGET == NORMFUSE_NEON
  return hn::Vec<DStep>{vtrn2q_u16(hn::BitCast(DStep(), to_upper_half(even)).raw,
                                   hn::BitCast(DStep(), to_upper_half(odd)).raw)};
#elif HWY_TARGET == HWY_SVE
  return svtrn2_u16(hn::BitCast(DStep(), to_upper_half(even)),
                    hn::BitCast(DStep(), to_upper_half(odd)));
#else
  const auto lower = hn::BitCast(DStep(), hn::ShiftRight<16>(to_upper_half(even)));
  return hn::OddEven(hn::BitCast(DStep(), to_upper_half(odd)), lower);
#endif
}

template <class Access>
HWY_INLINE void store(Access access, VF even, VF odd, BFloat16* to) {
  put(access, DStep(), pack(even, odd), as_uint16(to));
}

#endif

HWY_INLINE void load(const float* from, VF& even, VF& odd) {
  part(hn::LoadU(DF(), from), hn::LoadU(DF(), from + lanes()), even, odd);
}

HWY_INLINE void load(const BFloat16* from, VF& even, VF& odd) {
  widen(load_pairs(from), even, odd);
}

template <class Access>
HWY_INLINE void store([[maybe_unused]] Access access, VF even, VF odd, float* to) {
  const DF d;
#if HWY_TARGET == HWY_AVX3
  const __m512i lower = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const __m512i upper = _mm512_add_epi32(lower, _mm512_set1_epi32(8));
  put(access, d, VF{_mm512_permutex2var_ps(even.raw, lower, odd.raw)}, to);
  put(access, d, VF{_mm512_permutex2var_ps(even.raw, upper, odd.raw)}, to + lanes());
#elif HWY_TARGET == HWY_AVX2
  const VF lower = hn::InterleaveLower(d, even, odd);
  const VF upper = hn::InterleaveUpper(d, even, odd);
  put(access, d, hn::ConcatLowerLower(d, upper, lower), to);
  put(access, d, hn::ConcatUpperUpper(d, upper, lower), to + lanes());
#elif HWY_TARGET == HWY_SSSE3
  put(access, d, hn::InterleaveLower(d, even, odd), to);
  put(access, d, hn::InterleaveUpper(d, even, odd), to + lanes());
#else
  hn::StoreInterleaved2(even, odd, d, to);
#endif
}

// Widening what `pack` has put in element order anyway takes half the work of rounding and
// interleaving.
template <class Access>
HWY_INLINE void store_rounded(Access access, VF even, VF odd, float* to) {
#if HWY_TARGET == HWY_AVX3
  const __m512i packed = pack(even, odd).raw;
  const __m512i lower = _mm512_slli_epi32(
      _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), 16);
  const __m512i upper = _mm512_add_epi32(lower, _mm512_set1_epi32(16 << 16));
  constexpr __mmask32 kOdd = 0xAAAAAAAA;
  put(access, DF(), float_of(VU{_mm512_maskz_permutexvar_epi16(kOdd, lower, packed)}), to);
  put(access, DF(), float_of(VU{_mm512_maskz_permutexvar_epi16(kOdd, upper, packed)}), to + 16);
#elif HWY_TARGET == HWY_AVX2
  const DStep d;
  const hn::Vec<DStep> packed{_mm256_permute4x64_epi64(pack(even, odd).raw, 0b11'01'10'00)};
  put(access, DF(), hn::BitCast(DF(), hn::InterleaveLower(d, hn::Zero(d), packed)), to);
  put(access, DF(), hn::BitCast(DF(), hn::InterleaveUpper(d, hn::Zero(d), packed)), to + lanes());
#else
  store(access, round(even), round(odd), to);
#endif
}

}  // namespace normfuse::cpu::HWY_NAMESPACE::bf16
HWY_AFTER_NAMESPACE();

#endif
