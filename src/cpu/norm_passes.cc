// The row engine. Per element of a 16-bit row, memory sees 4 bytes read (x1, x2) and 8 written
// (x, y, y in float32). The second pass finds its input in cache.
#include "cpu/norm_passes.h"

#include <algorithm>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm_passes.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "cpu/convert-inl.h"
#include "cpu/streaming-inl.h"
#include "cpu/summation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// On targets without fused multiply-add, special cases would double the build for a few percent.
constexpr bool kTuned = HWY_NATIVE_FMA != 0;

// Steps down one operand's rows. Short rows cannot afford a multiplication each.
template <class T>
class Cursor {
 public:
  HWY_INLINE Cursor(std::byte* first_row, std::int64_t stride) : row_(first_row), stride_(stride) {}
  HWY_INLINE Cursor(const Tile& tile, Operand operand)
      : Cursor(tile.data[operand], tile.row_stride[operand]) {}

  HWY_INLINE T* operator+(std::size_t i) const { return reinterpret_cast<T*>(row_) + i; }
  HWY_INLINE void advance(std::int64_t rows) { row_ += rows * stride_; }

 private:
  std::byte* row_;
  std::int64_t stride_;
};

// Where the first pass leaves x for the second.
template <class T>
HWY_INLINE Cursor<T> cached_x(const Tile& tile) {
  return tile.x_copy != nullptr ? Cursor<T>(tile.x_copy, tile.cols * std::int64_t{sizeof(T)})
                                : Cursor<T>(tile, kX);
}

template <class T>
class Sum {
 public:
  HWY_INLINE explicit Sum(const Tile& tile) : x1_(tile, kX1), x2_(tile, kX2) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    VF other_a;
    VF other_b;
    Steps<T>::load(access, x1_ + i, a, b);
    Steps<T>::load(access, x2_ + i, other_a, other_b);
    a = hn::Add(a, other_a);
    b = hn::Add(b, other_b);
  }

  HWY_INLINE void prefetch(std::size_t i) const {
    hwy::Prefetch(x1_ + i);
    hwy::Prefetch(x2_ + i);
  }

  HWY_INLINE void advance(std::int64_t rows) {
    x1_.advance(rows);
    x2_.advance(rows);
  }

 private:
  Cursor<const T> x1_;
  Cursor<const T> x2_;
};

template <class T, bool kStoresX>
struct Squares {
  template <class Access>
  HWY_INLINE void add(Access access, std::size_t i, LaneSums<T>& sums, std::size_t lane) const {
    VF a;
    VF b;
    sum.read(access, i, a, b);
    if constexpr (kStoresX) {
      Steps<T>::store(access, a, b, x + i);
      a = Steps<T>::round(a);
      b = Steps<T>::round(b);
    }
    sums.add_squares(lane, a, b);
  }

  HWY_INLINE void advance() {
    sum.advance(1);
    x.advance(1);
  }

  Sum<T> sum;
  Cursor<T> x;
};

template <class T, bool kStoresX>
void measure(const Tile& tile, double* sums) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const bool streams_x = kStoresX && tile.x_copy != nullptr;
  Squares<T, kStoresX> squares{Sum<T>(tile), cached_x<T>(tile)};
  for (std::int64_t row = 0; row < tile.rows; ++row, squares.advance()) {
    std::size_t streamed = 0;
    double total = sums[row];
    for (std::size_t first = 0; first < cols; first += kChunk) {
      const std::size_t last = std::min<std::size_t>(first + kChunk, cols);
      total += static_cast<double>(sum_chunk<T>(first, last, squares));
      // Chunk by chunk, so that memory has writes to do while this pass reads.
      if (streams_x) {
        stream_copy(squares.x + 0, tile.row<T>(kX, row), streamed, last * sizeof(T), last == cols);
      }
    }
    sums[row] = total;
  }
}

// The same for rows of one chunk, with all that can be done once per tile taken out of the loop.
template <class T, bool kStoresX>
void measure_short(const Tile& tile, double* sums) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Squares<T, kStoresX> squares{Sum<T>(tile), cached_x<T>(tile)};
  for (const double* end = sums + tile.rows; sums != end; ++sums, squares.advance()) {
    *sums += static_cast<double>(sum_chunk<T>(0, cols, squares));
  }
  if (!kStoresX || tile.x_copy == nullptr) return;
  const std::size_t row_bytes = cols * sizeof(T);
  const bool gapless = tile.row_stride[kX] == static_cast<std::int64_t>(row_bytes);
  const std::int64_t rows_per_copy = gapless ? tile.rows : 1;
  for (std::int64_t row = 0; row < tile.rows; row += rows_per_copy) {
    std::size_t streamed = 0;
    stream_copy(tile.x_copy + row * row_bytes, tile.row<T>(kX, row), streamed,
                rows_per_copy * row_bytes, true);
  }
}

bool finish(const NormMath& math, const double* sums, std::int64_t count, float* rstd) {
  const hn::CappedTag<double, 8> d;
  const hn::Rebind<float, decltype(d)> narrow;
  bool all_fast = true;
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); i += hn::Lanes(d)) {
    const auto mean_square = hn::Add(hn::Mul(hn::LoadU(d, sums + i), hn::Set(d, math.inverse_cols)),
                                     hn::Set(d, static_cast<double>(math.epsilon)));
    const auto fast = hn::And(hn::Ge(mean_square, hn::Set(d, kLeastFastMeanSquare)),
                              hn::Le(mean_square, hn::Set(d, std::numeric_limits<double>::max())));
    const auto inverse_root = hn::Div(hn::Set(d, 1.0), hn::Sqrt(mean_square));
    hn::StoreU(hn::DemoteTo(narrow, hn::IfThenElseZero(fast, inverse_root)), narrow, rstd + i);
    all_fast &= hn::AllFalse(d, hn::AndNot(fast, hn::FirstN(d, count - i)));
  }
  return all_fast;
}

// kPlain is the common case, free of branches: gamma has the activation's dtype and no offset.
template <class T, bool kPlain>
class Gamma {
 public:
  HWY_INLINE Gamma(const NormMath& math, const Tile& tile)
      : data_(tile.data[kGamma]),
        is_float_(math.gamma_dtype == DType::float32),
        // Adding -0 changes nothing, where +0 would change the sign of a zero.
        offset_(math.gamma_offset == 0 ? -0.0F : math.gamma_offset) {}

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& a, VF& b) const {
    if (!kPlain && is_float_) {
      Steps<T>::load(access, reinterpret_cast<const float*>(data_) + i, a, b);
      a = Steps<T>::clean_nan(a);
      b = Steps<T>::clean_nan(b);
    } else {
      Steps<T>::load(access, reinterpret_cast<const T*>(data_) + i, a, b);
    }
    if constexpr (!kPlain) {
      a = hn::Add(a, hn::Set(DF(), offset_));
      b = hn::Add(b, hn::Set(DF(), offset_));
    }
  }

 private:
  const std::byte* data_;
  bool is_float_;
  float offset_;
};

template <class T, Rounding kRounding>
class RowWriter {
 public:
  HWY_INLINE RowWriter(const Tile& tile, const float* rstd)
      : sum_(tile),
        x_(kOnce ? Cursor<T>(tile, kX) : cached_x<T>(tile)),
        y_(tile, kY),
        y_float_(tile, kYFloat),
        next_rstd_(rstd) {}

  HWY_INLINE void start_row() { rstd_ = *next_rstd_; }

  HWY_INLINE void advance(std::int64_t rows) {
    sum_.advance(rows);
    x_.advance(rows);
    y_.advance(rows);
    y_float_.advance(rows);
    next_rstd_ += rows;
  }

  template <class Access>
  HWY_INLINE void write(Access access, std::size_t i, VF gamma_a, VF gamma_b) const {
    VF a;
    VF b;
    if constexpr (kOnce) {
      sum_.read(access, i, a, b);
      Steps<T>::store(access, a, b, x_ + i);
    } else {
      Steps<T>::load(access, x_ + i, a, b);
    }
    a = scale(a, gamma_a);
    b = scale(b, gamma_b);
    Steps<T>::store(access, a, b, y_ + i);
    if constexpr (kOnce) {
      Steps<T>::store(access, a, b, y_float_ + i);
    } else {
      Steps<T>::store_rounded(access, a, b, y_float_ + i);
    }
  }

  // The first element at which every output starts a cache line, or `cols` if there is none.
  HWY_INLINE std::size_t first_aligned(std::size_t cols) const {
    const std::size_t first = bytes_to_line(y_ + 0) / sizeof(T);
    const bool agree = first < cols && bytes_to_line(y_float_ + first) == 0 &&
                       (!kOnce || bytes_to_line(x_ + first) == 0);
    return agree ? first : cols;
  }

 private:
  static constexpr bool kOnce = kRounding == Rounding::once;

  HWY_INLINE VF scale(VF v, VF gamma) const {
    const VF normalised = hn::Mul(v, hn::Set(DF(), rstd_));
    return hn::Mul(kRounding == Rounding::llama ? Steps<T>::round(normalised) : normalised, gamma);
  }

  Sum<T> sum_;
  Cursor<T> x_;
  Cursor<T> y_;
  Cursor<float> y_float_;
  const float* next_rstd_;
  float rstd_ = 0;
};

template <class Access, class Weights, class... Writers>
HWY_INLINE void write_step(Access access, std::size_t i, const Weights& gamma,
                           const Writers&... rows) {
  VF a;
  VF b;
  gamma.read(access, i, a, b);
  (rows.write(access, i, a, b), ...);
}

template <class Weights, class... Writers>
HWY_INLINE void write_span(std::size_t first, std::size_t last, const Weights& gamma,
                           const Writers&... rows) {
  std::size_t i = first;
  for (; i + step_size() <= last; i += step_size()) write_step(Whole(), i, gamma, rows...);
  if (i < last) write_step(First{last - i}, i, gamma, rows...);
}

template <class T, Rounding kRounding, bool kPlain>
HWY_NOINLINE void write_part(const NormMath& math, const Tile& tile, const float* rstd,
                             std::int64_t row, std::size_t first, std::size_t last) {
  RowWriter<T, kRounding> writer(tile, rstd);
  writer.advance(row);
  writer.start_row();
  write_span(first, last, Gamma<T, kPlain>(math, tile), writer);
}

template <class T, Rounding kRounding, bool kPlain>
void write_rows(const NormMath& math, const Tile& tile, const float* rstd) {
  const Gamma<T, kPlain> gamma(math, tile);
  const auto cols = static_cast<std::size_t>(tile.cols);
  RowWriter<T, kRounding> writer(tile, rstd);
  for (std::int64_t left = tile.rows; left > 0; --left, writer.advance(1)) {
    writer.start_row();
    write_span(0, cols, gamma, writer);
  }
}

template <class T, Rounding kRounding, bool kPlain>
void write_row_pairs(const NormMath& math, const Tile& tile, const float* rstd) {
  const Gamma<T, kPlain> gamma(math, tile);
  const auto cols = static_cast<std::size_t>(tile.cols);
  RowWriter<T, kRounding> upper(tile, rstd);
  std::int64_t left = tile.rows;
  for (; left >= 2; left -= 2, upper.advance(2)) {
    RowWriter<T, kRounding> lower = upper;
    lower.advance(1);
    upper.start_row();
    lower.start_row();
    write_span(0, cols, gamma, upper, lower);
  }
  if (left > 0) write_part<T, kRounding, kPlain>(math, tile, rstd, tile.rows - 1, 0, cols);
}

// Streams the whole cache lines of each row. Meanwhile it prefetches the next tile's inputs, or
// memory would have nothing to read for as long as this pass writes.
template <class T, Rounding kRounding, bool kPlain>
void stream_rows(const NormMath& math, const Tile& tile, const float* rstd) {
  constexpr std::size_t kLine = kLineBytes / sizeof(T);
  const Gamma<T, kPlain> gamma(math, tile);
  const auto cols = static_cast<std::size_t>(tile.cols);
  RowWriter<T, kRounding> writer(tile, rstd);
  Sum<T> ahead(tile);
  ahead.advance(tile.rows_ahead);
  for (std::int64_t row = 0; row < tile.rows; ++row, writer.advance(1), ahead.advance(1)) {
    writer.start_row();
    std::size_t i = writer.first_aligned(cols);
    if (i > 0) write_part<T, kRounding, kPlain>(math, tile, rstd, row, 0, i);
    for (; i + kLine <= cols; i += kLine) {
      ahead.prefetch(i);
#pragma GCC unroll 2
      for (std::size_t j = 0; j < kLine; j += step_size()) {
        write_step(Streamed(), i + j, gamma, writer);
      }
    }
    if (i < cols) write_part<T, kRounding, kPlain>(math, tile, rstd, row, i, cols);
  }
}

template <class T, Rounding kRounding, bool kPlain>
NormPasses passes_with(PassVariant variant) {
  constexpr bool kStoresX = kRounding != Rounding::once;
  NormPasses passes{measure<T, kStoresX>, finish, write_rows<T, kRounding, kPlain>};
  if constexpr (kTuned) {
    if (variant.short_rows) passes.measure = measure_short<T, kStoresX>;
    if (variant.row_pairs) passes.write = write_row_pairs<T, kRounding, kPlain>;
  }
  if (variant.streaming) passes.write = stream_rows<T, kRounding, kPlain>;
  return passes;
}

template <class T, Rounding kRounding>
NormPasses passes_with(const NormMath& math, PassVariant variant) {
  const bool plain = math.gamma_dtype == math.dtype && math.gamma_offset == 0;
  return plain ? passes_with<T, kRounding, kTuned>(variant)
               : passes_with<T, kRounding, false>(variant);
}

template <class T>
NormPasses passes_with(const NormMath& math, PassVariant variant) {
  if (math.rounding == Rounding::llama) return passes_with<T, Rounding::llama>(math, variant);
  if (math.rounding == Rounding::once) return passes_with<T, Rounding::once>(math, variant);
  return passes_with<T, Rounding::unfused>(math, variant);
}

}  // namespace

NormPasses norm_passes(const NormMath& math, PassVariant variant) {
  return math.dtype == DType::float16 ? passes_with<Float16>(math, variant)
                                      : passes_with<BFloat16>(math, variant);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(norm_passes);

NormPasses find_norm_passes(const Target& target, const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_TARGET(norm_passes, target)(math, variant);
}

void flush_streaming_stores() { hwy::FlushStream(); }

}  // namespace normfuse::cpu
#endif
