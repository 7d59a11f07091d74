// Loading and storing the first bytes of an AVX2 vector, and no others. Masked moves may fault on
// the rest, and a copy through the stack costs some 12 ns, since a load cannot take its bytes from
// several earlier stores. These branches go the same way in every row.
#if defined(NORMFUSE_CPU_PARTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_PARTIAL_INL_H
#undef NORMFUSE_CPU_PARTIAL_INL_H
#else
#define NORMFUSE_CPU_PARTIAL_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include <cstring>

#if HWY_TARGET == HWY_AVX2
HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::partial {

template <class Piece>
HWY_INLINE __m128i load_piece(const std::byte* from) {
  Piece piece;
  std::memcpy(&piece, from, sizeof piece);
  return _mm_cvtsi64_si128(piece);
}

/// `bytes` is a multiple of kSize, and below 32. The other lanes are zero.
template <std::size_t kSize>
HWY_INLINE __m256i load(const std::byte* from, std::size_t bytes) {
  __m128i v = _mm_setzero_si128();
  if (kSize <= 2 && (bytes & 2) != 0) v = load_piece<std::uint16_t>(from + (bytes & 28));
  if ((bytes & 4) != 0) v = _mm_unpacklo_epi32(load_piece<std::uint32_t>(from + (bytes & 24)), v);
  if ((bytes & 8) != 0) v = _mm_unpacklo_epi64(load_piece<std::int64_t>(from + (bytes & 16)), v);
  if ((bytes & 16) == 0) return _mm256_zextsi128_si256(v);
  return _mm256_set_m128i(v, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

template <std::size_t kSize>
HWY_INLINE void store(__m256i all, std::byte* to, std::size_t bytes) {
  __m128i v = _mm256_castsi256_si128(all);
  if ((bytes & 16) != 0) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), v);
    v = _mm256_extracti128_si256(all, 1);
  }
  if ((bytes & 8) != 0) {
    _mm_storeu_si64(to + (bytes & 16), v);
    v = _mm_unpackhi_epi64(v, v);
  }
  if ((bytes & 4) != 0) {
    _mm_storeu_si32(to + (bytes & 24), v);
    v = _mm_srli_epi64(v, 32);
  }
  if (kSize <= 2 && (bytes & 2) != 0) _mm_storeu_si16(to + (bytes & 28), v);
}

/// As Steps::copy_first, for less than a step.
template <bool kToBuffer, class Element>
HWY_INLINE void copy_first(std::size_t count, const Element* from, Element* to) {
  constexpr std::size_t kSize = sizeof(Element);
  const auto* source = reinterpret_cast<const __m256i*>(from);
  auto* target = reinterpret_cast<__m256i*>(to);
  const std::size_t bytes = count * kSize % 32;
  const bool has_whole = kSize == 4 && count >= 8;
  if constexpr (kToBuffer) {
    const __m256i part = load<kSize>(reinterpret_cast<const std::byte*>(source + has_whole), bytes);
    _mm256_store_si256(target, has_whole ? _mm256_loadu_si256(source) : part);
    if constexpr (kSize == 4)
      _mm256_store_si256(target + 1, has_whole ? part : _mm256_setzero_si256());
  } else {
    __m256i part = _mm256_load_si256(source);
    if constexpr (kSize == 4) {
      if (has_whole) {
        _mm256_storeu_si256(target, part);
        part = _mm256_load_si256(source + 1);
      }
    }
    store<kSize>(part, reinterpret_cast<std::byte*>(target + has_whole), bytes);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE::partial
HWY_AFTER_NAMESPACE();
#endif

#endif
