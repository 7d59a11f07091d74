#include "cpu/rows/quantiser.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "cpu/prefetch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows/quantiser.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/streaming-inl.h"
#include "cpu/rows/quotients-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

/// A row of a tile. It is passed by value, since a store of codes could otherwise change it.
template <class T>
struct Row {
  HWY_INLINE Row(const CodeTile& tile, std::int64_t index)
      : values(reinterpret_cast<const T*>(tile.values.row(index))),
        smooth(tile.weights->smooth),
        codes(tile.codes.row(index)),
        next(tile.next.row(index)),
        cols(tile.cols) {
    if (smooth != nullptr) smooth += tile.first_column + index * tile.column_stride;
  }

  template <class Access>
  HWY_INLINE V load(Access access, std::size_t column) const {
    V v = load_beside<T>(access, values + column);
    if (smooth != nullptr) v = mul(v, load_beside<T>(access, smooth + column));
    return to_float32(v);
  }

  const T* values;
  const float* smooth;
  std::byte* codes;
  const std::byte* next;
  std::size_t cols;
};

// Magnitudes are compared as integers, so that a NaN wins on every CPU.
template <class T>
HWY_INLINE std::uint32_t largest_in(const Row<T> row) {
  VI most = hn::Zero(DI());
  VI other = most;
  const auto take = [&](const V& v) HWY_ATTR {
    most = hn::Max(most, hn::BitCast(DI(), hn::Abs(first(v))));
    other = hn::Max(other, hn::BitCast(DI(), hn::Abs(second(v))));
  };
  std::size_t column = 0;
  for (; column + step_size() <= row.cols; column += step_size()) take(row.load(Whole(), column));
  if (column < row.cols) take(row.load(First{row.cols - column}, column));
  return hn::GetLane(hn::MaxOfLanes(DI(), hn::Max(most, other)));
}

#if HWY_NATIVE_FMA
// 16-bit values need no widening for that. There are at least two steps of them.
template <class T>
HWY_INLINE T largest_as_stored(const T* values, std::size_t count) {
  const hn::RebindToSigned<DStep> d;
  const auto magnitudes = [&](std::size_t i) HWY_ATTR {
    return hn::And(hn::BitCast(d, hn::LoadU(DStep(), as_uint16(values + i))), hn::Set(d, 0x7FFF));
  };
  // The last two steps may overlap the others, so there is no tail.
  const std::size_t last = count - 2 * step_size();
  auto most = magnitudes(last);
  auto other = magnitudes(last + step_size());
  for (std::size_t i = 0; i < last; i += 2 * step_size()) {
    most = hn::Max(most, magnitudes(i));
    other = hn::Max(other, magnitudes(i + step_size()));
  }
  const VI pairs = hn::BitCast(DI(), hn::Max(most, other));
  const VI in_upper_half = hn::MaxOfLanes(DI(), hn::Max(pairs, hn::ShiftLeft<16>(pairs)));
  return std::bit_cast<T>(static_cast<std::uint16_t>(hn::GetLane(in_upper_half) >> 16));
}
#endif

template <class Access, class T, class Way>
HWY_INLINE void encode_step(Access access, const Row<T>& row, const Way& way, std::size_t column) {
  V v = row.load(access, column);
  if constexpr (requires { way.scales; }) v = way.template quotient<T>(access, column, v);
  const VI a = way.code_of(first(v));
  const VI b = way.code_of(second(v));
  if constexpr (std::is_same_v<Access, First>) {
    std::array<std::byte, kMaxStep> buffer;
    bytes::store<StepsOf<T>::kEvenOdd>(Whole(), a, b, buffer.data());
    std::memcpy(row.codes + column, buffer.data(), access.count);
  } else {
    bytes::store<StepsOf<T>::kEvenOdd>(access, a, b, row.codes + column);
  }
}

/// For whole cache lines of codes.
template <class Access, class T>
HWY_INLINE void encode_lines(const Row<T>& row, const auto& way, std::size_t column,
                             std::size_t last) {
  for (; column < last; column += kLineBytes) {
    if constexpr (std::is_same_v<Access, Streamed>) {
#pragma GCC unroll 4
      for (std::size_t line = 0; line < sizeof(T); ++line)
        prefetch(row.next, column * sizeof(T) + line * kLineBytes);
    }
    NORMFUSE_UNROLL_STEPS
    for (std::size_t i = 0; i < kLineBytes; i += step_size())
      encode_step(Access(), row, way, column + i);
  }
}

template <class T, class Way>
HWY_NOINLINE void encode_part(const Row<T> row, const Way way, std::size_t column,
                              std::size_t last) {
  const bool has_step = last - column >= step_size();
  for (; column + step_size() <= last; column += step_size())
    encode_step(Whole(), row, way, column);
  if (column == last) return;
  if (has_step) return encode_step(Whole(), row, way, last - step_size());
  encode_step(First{last - column}, row, way, column);
}

template <class T, class Way>
HWY_NOINLINE void encode_row(const CodeTile& tile, std::int64_t index, const Way way) {
  const Row<T> row(tile, index);
  std::size_t last = 0;
  if (HWY_NATIVE_FMA && tile.streams && row.cols >= 2 * kLineBytes) {
    const std::size_t start = bytes_to_line(row.codes);
    last = start + (row.cols - start) / kLineBytes * kLineBytes;
    if (start > 0) encode_part(row, way, 0, start);
    encode_lines<Streamed>(row, way, start, last);
  }
  if (last < row.cols) encode_part(row, way, last, row.cols);
}

/// Rows of a tile that have a scale each. Those of many are found first, so that none waits for its
/// own.
template <class T, class Code>
class Batch {
 public:
  static constexpr std::int64_t kMostRows = 32;

  HWY_INLINE Batch(const CodeTile& tile, std::int64_t first_row)
      : tile_(tile), first_row_(first_row), rows_(std::min(kMostRows, tile.rows - first_row)) {}

  HWY_INLINE void run() {
    find_largest();
    find_scales();
    const std::uintptr_t misalignment =
        reinterpret_cast<std::uintptr_t>(tile_.codes.first) | tile_.codes.stride_bytes;
    if constexpr (HWY_NATIVE_FMA) {
      if (tile_.weights->smooth == nullptr && tile_.cols % kLineBytes == 0) {
        if (!tile_.streams) return encode_plain<Whole>();
        if (misalignment % kLineBytes == 0) return encode_plain<Streamed>();
      }
    }
    for (std::int64_t i = 0; i < rows_; ++i) encode_any(i);
  }

 private:
  static constexpr bool kHasProduct = HWY_NATIVE_FMA && sizeof(T) == 2 && std::is_integral_v<Code>;

  HWY_INLINE void find_largest() {
    if (tile_.largest) return largest_.fill(std::bit_cast<float>(*tile_.largest));
#if HWY_NATIVE_FMA
    if constexpr (sizeof(T) == 2) {
      if (tile_.weights->smooth == nullptr && std::size_t(tile_.cols) >= 2 * step_size()) {
        std::array<T, kMostRows> stored{};
        for (std::int64_t i = 0; i < rows_; ++i)
          stored[i] = largest_as_stored(Row<T>(tile_, first_row_ + i).values, tile_.cols);
        for (std::int64_t i = 0; i < rows_; i += lanes())
          hn::StoreU(Steps<T>::load_in_order(&stored[i]), DF(), &largest_[i]);
        return;
      }
    }
#endif
    largest_.fill(1);
    for (std::int64_t i = 0; i < rows_; ++i)
      largest_[i] = std::bit_cast<float>(largest_in(Row<T>(tile_, first_row_ + i)));
  }

  HWY_INLINE void find_scales() {
    for (std::int64_t i = 0; i < rows_; i += lanes()) {
      const VF largest = hn::LoadU(DF(), &largest_[i]);
      const VF scale = hn::IfThenElse(
          hn::Le(largest, hn::Set(DF(), std::numeric_limits<float>::max())),
          hn::Max(hn::Div(largest, hn::Set(DF(), bytes::kLargest<Code>)), hn::Set(DF(), 0x1p-126F)),
          hn::Set(DF(), std::numeric_limits<float>::quiet_NaN()));
      const VF reciprocal = ByReciprocal<Code>::reciprocals(scale);
      hn::StoreU(scale, DF(), &scales_[i]);
      hn::StoreU(reciprocal, DF(), &reciprocals_[i]);
      if constexpr (kHasProduct)
        hn::StoreU(ByProduct::factors(largest, scale, reciprocal), DF(), &factors_[i]);
    }
    const Rows scales = tile_.scales;
    for (std::int64_t i = 0; scales.first != nullptr && i < rows_; ++i)
      *reinterpret_cast<float*>(scales.row(first_row_ + i)) = scales_[i];
  }

  /// For whole lines with no smoothing, where a short row's time goes to the steps around it.
  template <class Access>
  HWY_INLINE void encode_plain() const {
    const CodeTile tile = tile_;
    for (std::int64_t i = 0; i < rows_; ++i) {
      Row<T> row(tile, first_row_ + i);
      row.smooth = nullptr;
      if ((kHasProduct ? factors_[i] : reciprocals_[i]) == 0) [[unlikely]] {
        encode_any(i);
      } else if constexpr (kHasProduct) {
        encode_lines<Access>(row, ByProduct{factors_[i]}, 0, row.cols);
      } else {
        encode_lines<Access>(row, ByReciprocal<Code>{scales_[i], reciprocals_[i]}, 0, row.cols);
      }
    }
  }

  HWY_INLINE void encode_any(std::int64_t i) const {
    const std::int64_t row = first_row_ + i;
    if constexpr (kHasProduct) {
      if (tile_.weights->smooth == nullptr && factors_[i] != 0)
        return encode_row<T>(tile_, row, ByProduct{factors_[i]});
    }
    if constexpr (HWY_NATIVE_FMA) {
      if (reciprocals_[i] != 0)
        return encode_row<T>(tile_, row, ByReciprocal<Code>{scales_[i], reciprocals_[i]});
    }
    if (scales_[i] > 0) return encode_row<T>(tile_, row, ByDivision<Code>{scales_[i]});
    std::memset(tile_.codes.row(row), 0, tile_.cols);
  }

  const CodeTile& tile_;
  std::int64_t first_row_;
  std::int64_t rows_;
  std::array<float, kMostRows> largest_;
  std::array<float, kMostRows> scales_;
  std::array<float, kMostRows> reciprocals_;
  std::array<float, kMostRows> factors_;
};

template <class T, class Code>
HWY_NOINLINE void scale_rows(const CodeTile& tile) {
  for (std::int64_t row = 0; row < tile.rows; row += Batch<T, Code>::kMostRows)
    Batch<T, Code>(tile, row).run();
}

// Each group poses as a row.
CodeTile groups_of(CodeTile tile, std::int64_t row, std::int64_t value_bytes) {
  const std::int64_t cols = tile.group_cols;
  tile.values = {tile.values.row(row), cols * value_bytes};
  tile.codes = {tile.codes.row(row), cols};
  tile.scales = {tile.scales.row(row), sizeof(float)};
  tile.next = {tile.next.row(row), cols * value_bytes};
  tile.rows = tile.cols / cols;
  tile.cols = tile.column_stride = cols;
  return tile;
}

template <class T, class Code>
void encode(const CodeTile& tile) {
  const CodeWeights& weights = *tile.weights;
  if (weights.is_dynamic() && tile.group_cols == tile.cols) return scale_rows<T, Code>(tile);
  const auto in_tile = [&](const float* all) {
    return all != nullptr ? all + tile.first_column : all;
  };
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    if (weights.is_dynamic()) {
      scale_rows<T, Code>(groups_of(tile, row, sizeof(T)));
    } else {
      encode_row<T>(tile, row,
                    ByDivision<Code>{*weights.fixed_scale, weights.zero_point,
                                     in_tile(weights.fixed_scales), in_tile(weights.zero_points)});
    }
  }
}

template <class T>
std::uint32_t find_largest(const CodeTile& tile) {
  return largest_in(Row<T>(tile, 0));
}

template <class T>
Quantiser quantiser_of(DType codes) {
  if (codes == DType::int8) return {find_largest<T>, encode<T, std::int8_t>};
  if (codes == DType::float8_e4m3fn) return {find_largest<T>, encode<T, Float8E4M3FN>};
  if (codes == DType::float8_e5m2) return {find_largest<T>, encode<T, Float8E5M2>};
  refuse_dtype(codes);
}

}  // namespace

Quantiser quantiser_for(DType values, DType codes) {
  return NORMFUSE_FOR_DTYPE(quantiser_of, values)(codes);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(quantiser_for);

Quantiser find_quantiser(const Target& target, DType values, DType codes) {
  return NORMFUSE_FOR_TARGET(quantiser_for, target)(values, codes);
}

}  // namespace normfuse::cpu
#endif
