// Loading and storing the first bytes of an AVX2 or NEON vector, and no others. AVX2's masked moves
// may fault on the rest, and NEON has none. A copy through the stack costs some 12 ns, since a load
// cannot take its bytes from several earlier stores. These branches go the same way in every row.
#if defined(NORMFUSE_CPU_PARTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_PARTIAL_INL_H
#undef NORMFUSE_CPU_PARTIAL_INL_H
#else
#define NORMFUSE_CPU_PARTIAL_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include <cstring>

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == NORMFUSE_NEON
HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::partial {

using DBytes = hn::ScalableTag<std::uint8_t>;
using Bytes = hn::Vec<DBytes>;

template <class Piece>
HWY_INLINE Piece read(const std::uint8_t* from) {
  Piece piece;
  std::memcpy(&piece, from, sizeof piece);
  return piece;
}

#if HWY_TARGET == HWY_AVX2

template <class Piece>
HWY_INLINE __m128i load_piece(const std::uint8_t* from) {
  return _mm_cvtsi64_si128(read<Piece>(from));
}

/// `bytes` is a multiple of kSize, and less than a vector. The other lanes are zero.
template <std::size_t kSize>
HWY_INLINE Bytes load(const std::uint8_t* from, std::size_t bytes) {
  __m128i v = _mm_setzero_si128();
  if (kSize <= 2 && (bytes & 2) != 0) v = load_piece<std::uint16_t>(from + (bytes & 28));
  if ((bytes & 4) != 0) v = _mm_unpacklo_epi32(load_piece<std::uint32_t>(from + (bytes & 24)), v);
  if ((bytes & 8) != 0) v = _mm_unpacklo_epi64(load_piece<std::int64_t>(from + (bytes & 16)), v);
  if ((bytes & 16) == 0) return {_mm256_zextsi128_si256(v)};
  return {_mm256_set_m128i(v, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))};
}

template <std::size_t kSize>
HWY_INLINE void store(Bytes all, std::uint8_t* to, std::size_t bytes) {
  __m128i v = _mm256_castsi256_si128(all.raw);
  if ((bytes & 16) != 0) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), v);
    v = _mm256_extracti128_si256(all.raw, 1);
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

#else

template <std::size_t kSize>
HWY_INLINE Bytes load(const std::uint8_t* from, std::size_t bytes) {
  std::uint64_t rest = 0;
  if (kSize <= 2 && (bytes & 2) != 0) rest = read<std::uint16_t>(from + (bytes & 12));
  if ((bytes & 4) != 0) rest = rest << 32 | read<std::uint32_t>(from + (bytes & 8));
  return Bytes{(bytes & 8) != 0 ? vcombine_u8(vld1_u8(from), vcreate_u8(rest))
                                : vcombine_u8(vcreate_u8(rest), vcreate_u8(0))};
}

template <std::size_t kSize>
HWY_INLINE void store(Bytes all, std::uint8_t* to, std::size_t bytes) {
  const uint64x2_t halves = vreinterpretq_u64_u8(all.raw);
  std::uint64_t rest = vgetq_lane_u64(halves, 0);
  if ((bytes & 8) != 0) {
    std::memcpy(to, &rest, 8);
    rest = vgetq_lane_u64(halves, 1);
  }
  if ((bytes & 4) != 0) {
    std::memcpy(to + (bytes & 8), &rest, 4);
    rest >>= 32;
  }
  if (kSize <= 2 && (bytes & 2) != 0) std::memcpy(to + (bytes & 12), &rest, 2);
}

#endif

/// As Steps::copy_first, for less than a step.
template <bool kToBuffer, class Element>
HWY_INLINE void copy_first(std::size_t count, const Element* from, Element* to) {
  constexpr std::size_t kSize = sizeof(Element);
  constexpr std::size_t kVector = sizeof(Bytes);
  const DBytes d;
  const auto* source = reinterpret_cast<const std::uint8_t*>(from);
  auto* target = reinterpret_cast<std::uint8_t*>(to);
  const std::size_t bytes = count * kSize % kVector;
  const bool has_whole = kSize == 4 && count >= lanes();
  if constexpr (kToBuffer) {
    const Bytes part = load<kSize>(source + has_whole * kVector, bytes);
    hn::Store(has_whole ? hn::LoadU(d, source) : part, d, target);
    if constexpr (kSize == 4) hn::Store(has_whole ? part : hn::Zero(d), d, target + kVector);
  } else {
    Bytes part = hn::Load(d, source);
    if constexpr (kSize == 4) {
      if (has_whole) {
        hn::StoreU(part, d, target);
        part = hn::Load(d, source + kVector);
      }
    }
    store<kSize>(part, target + has_whole * kVector, bytes);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE::partial
HWY_AFTER_NAMESPACE();
#endif

#endif
