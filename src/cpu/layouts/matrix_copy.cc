#include "cpu/layouts/matrix_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layouts/matrix_copy.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kBlockBytes = 16;

template <class T>
void copy_by_element(const MatrixCopy& copy) {
  const auto [from, row_stride, col_stride, to, to_stride, rows, cols] = copy;
  // The longer side is the inner loop.
  const bool by_rows = cols >= rows;
  const std::int64_t inner = std::max(rows, cols);
  const std::int64_t from_step = by_rows ? col_stride : row_stride;
  const std::int64_t to_step = by_rows ? std::int64_t{sizeof(T)} : to_stride;
  for (std::int64_t outer = 0; outer < std::min(rows, cols); ++outer) {
    const std::byte* source = from + outer * (by_rows ? row_stride : col_stride);
    std::byte* target = to + outer * (by_rows ? to_stride : std::int64_t{sizeof(T)});
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < inner; ++i)
      std::memcpy(target + i * to_step, source + i * from_step, sizeof(T));
  }
}

// Rows are often one block of channels, for which a call to memcpy would cost more than the copy.
template <std::int64_t kBytes>
void copy_by_row(const MatrixCopy& copy, std::int64_t bytes, RunPrefetcher& prefetcher) {
  RunPrefetcher ahead = prefetcher;
  const auto [from, row_stride, col_stride, to, to_stride, rows, cols] = copy;
  for (std::int64_t i = 0; i < bytes; i += kBytes) {
    const std::int64_t first = std::min(i, bytes - kBytes);
    for (std::int64_t row = 0; row < rows; ++row) {
      if (row * kBytes % 64 == 0) ahead.fetch_line();
      std::memcpy(to + row * to_stride + first, from + row * row_stride + first, kBytes);
    }
  }
  prefetcher = ahead;
}

#if HWY_TARGET != HWY_SCALAR

// 16 bytes from each of several places, `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_squares(D d, const std::byte* from,
                                   [[maybe_unused]] std::int64_t stride) {
  using T = hn::TFromD<D>;
  constexpr std::int64_t kSquares = hn::MaxLanes(D()) * sizeof(T) / kBlockBytes;
  if constexpr (kSquares == 1) {
    return hn::LoadU(d, reinterpret_cast<const T*>(from));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_squares(half, from + kSquares / 2 * stride, stride),
                       load_squares(half, from, stride));
  }
}

// Transposes kSquares squares of 16 bytes a side at once, one in each 128-bit part of the vectors,
// since shuffles within those are the cheap ones. Each round interleaves the first half of the
// vectors with the second.
template <class T, std::size_t kSquares>
HWY_INLINE void transpose_squares(const std::byte* from, std::int64_t from_stride, std::byte* to,
                                  std::int64_t to_stride) {
  constexpr std::int64_t kSide = kBlockBytes / sizeof(T);
  constexpr std::int64_t kLanes = kSquares * kSide;
  const hn::FixedTag<T, kLanes> d;
  // Lanes, because SVE vectors cannot be array elements; the compiler keeps them in registers.
  HWY_ALIGN std::array<T, kSide * kLanes> now;
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kSide; ++i)
    hn::Store(load_squares(d, from + i * from_stride, kSide * from_stride), d, &now[i * kLanes]);
#pragma GCC unroll 4
  for (std::int64_t width = 1; width < kSide; width *= 2) {
    HWY_ALIGN std::array<T, kSide * kLanes> next;
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kSide / 2; ++i) {
      const auto a = hn::Load(d, &now[i * kLanes]);
      const auto b = hn::Load(d, &now[(i + kSide / 2) * kLanes]);
      hn::Store(hn::InterleaveLower(d, a, b), d, &next[2 * i * kLanes]);
      hn::Store(hn::InterleaveUpper(d, a, b), d, &next[(2 * i + 1) * kLanes]);
    }
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kSide; ++i)
      hn::Store(hn::Load(d, &next[i * kLanes]), d, &now[i * kLanes]);
  }
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kSide; ++i)
    hn::StoreU(hn::Load(d, &now[i * kLanes]), d, reinterpret_cast<T*>(to + i * to_stride));
}

// Writes kAcross vectors side by side. A last block that would be ragged overlaps the one before it
// instead.
template <class T, std::size_t kSquares, std::int64_t kAcross = 1>
void transpose(const MatrixCopy& copy, RunPrefetcher& prefetcher) {
  RunPrefetcher ahead = prefetcher;
  constexpr std::int64_t kSize = sizeof(T);
  constexpr std::int64_t kRows = kBlockBytes / kSize;
  constexpr std::int64_t kLanes = kSquares * kRows;
  constexpr std::int64_t kCols = kAcross * kLanes;
  const auto [from, row_stride, col_stride, to, to_stride, rows, cols] = copy;
  for (std::int64_t c = 0; c < cols; c += kCols) {
    const std::int64_t col = std::min(c, cols - kCols);
    const std::byte* source = from + col * col_stride;
    std::byte* target = to + col * kSize;
    for (std::int64_t left = rows; left > 0; left -= kRows) {
      if (left < kRows) [[unlikely]] {
        source -= (kRows - left) * kSize;
        target -= (kRows - left) * to_stride;
      }
#pragma GCC unroll 8
      for (std::int64_t bytes = 0; bytes < kRows * kCols * kSize; bytes += 64) ahead.fetch_line();
#pragma GCC unroll 2
      for (std::int64_t i = 0; i < kCols; i += kLanes)
        transpose_squares<T, kSquares>(source + i * col_stride, col_stride, target + i * kSize,
                                       to_stride);
      source += kBlockBytes;
      target += kRows * to_stride;
    }
  }
  prefetcher = ahead;
}

#endif

template <class T>
void copy_matrix(const MatrixCopy& copy, RunPrefetcher& prefetcher) {
  constexpr std::int64_t kSize = sizeof(T);
  const std::int64_t row_bytes = copy.cols * kSize;
  if (copy.from_col_stride == kSize) {
    if (row_bytes >= 4 * kBlockBytes)
      return copy_by_row<4 * kBlockBytes>(copy, row_bytes, prefetcher);
    if (row_bytes >= 2 * kBlockBytes)
      return copy_by_row<2 * kBlockBytes>(copy, row_bytes, prefetcher);
    if (row_bytes >= kBlockBytes) return copy_by_row<kBlockBytes>(copy, row_bytes, prefetcher);
  }
#if HWY_TARGET != HWY_SCALAR
  if (copy.from_row_stride == kSize && copy.rows * kSize >= kBlockBytes) {
#if HWY_TARGET == HWY_AVX3
    if (row_bytes >= 4 * kBlockBytes) return transpose<T, 4>(copy, prefetcher);
#endif
#if HWY_TARGET == HWY_AVX2
    // Writing whole cache lines is faster, unless the many lines that it reads crowd into a few of
    // L1's sets.
    if (row_bytes >= 4 * kBlockBytes && copy.from_col_stride % (256 * kSize) != 0)
      return transpose<T, 2, 2>(copy, prefetcher);
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    if (row_bytes >= 2 * kBlockBytes) return transpose<T, 2>(copy, prefetcher);
#endif
    if (row_bytes >= kBlockBytes) return transpose<T, 1>(copy, prefetcher);
  }
#endif
  copy_by_element<T>(copy);
}

}  // namespace

MatrixCopier matrix_copier(std::size_t size) {
  return size == 1   ? copy_matrix<std::uint8_t>
         : size == 2 ? copy_matrix<std::uint16_t>
                     : copy_matrix<std::uint32_t>;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(matrix_copier);

MatrixCopier find_matrix_copier(const Target& target, std::size_t element_size) {
  return NORMFUSE_FOR_TARGET(matrix_copier, target)(element_size);
}

}  // namespace normfuse::cpu
#endif
