// The loops of the passes that sum. What is summed is up to a class of Terms, which has:
//
//   Element, kSum, kProducts    the activation's type, and which of the two sums it makes
//   Terms(math, tile)
//   start_row(statistics, row), advance()
//   add(access, i, lane, sum, products)     adds one step to the two LaneSums
//   kStreamsX                   whether it leaves x in the tile's x_copy, if there is one
//   kRowsRead                   how many of x1, x2 and the bias it may be worth prefetching
#if defined(NORMFUSE_CPU_SUM_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_SUM_LOOPS_INL_H
#undef NORMFUSE_CPU_SUM_LOOPS_INL_H
#else
#define NORMFUSE_CPU_SUM_LOOPS_INL_H
#endif

#include "cpu/lookahead-inl.h"
#include "cpu/operands-inl.h"
#include "cpu/streaming-inl.h"
#include "cpu/summation-inl.h"

#include <algorithm>

#include "cpu/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

template <class Terms>
HWY_INLINE bool streams_x(const NormMath& math, const Tile& tile) {
  return Terms::kStreamsX && math.keeps_x && tile.x_copy.first != nullptr;
}

template <class Terms, class Ahead>
void sum_rows(const NormMath& math, const Tile& tile, RowStatistics& statistics) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const bool streams = streams_x<Terms>(math, tile);
  Terms terms(math, tile);
  Ahead ahead(tile, /*is_writing=*/false);
  for (std::int64_t row = 0; row < tile.rows; ++row, terms.advance(), ahead.advance()) {
    terms.start_row(statistics, row);
    std::size_t streamed = 0;
    double sum = statistics.sum[row];
    double products = statistics.products[row];
    for (std::size_t first = 0; first < cols; first += kChunk) {
      const std::size_t last = std::min<std::size_t>(first + kChunk, cols);
      sum_chunk(first, last, terms, ahead, sum, products);
      // Chunk by chunk, so that memory has writes to do while this pass reads.
      if (streams) {
        stream_copy(tile.x_copy.first + row * tile.x_copy.stride_bytes, tile.row<void>(kX, row),
                    streamed, last * sizeof(typename Terms::Element), last == cols);
      }
    }
    if (Terms::kSum) statistics.sum[row] = sum;
    if (Terms::kProducts) statistics.products[row] = products;
  }
}

/// The same for rows of one chunk, with all that can be done once per tile taken out of the loop.
template <class Terms, class Ahead>
void sum_short_rows(const NormMath& math, const Tile& tile, RowStatistics& statistics) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const std::int64_t rows = tile.rows;
  Terms terms(math, tile);
  Ahead ahead(tile, /*is_writing=*/false);
  for (std::int64_t row = 0; row < rows; ++row, terms.advance(), ahead.advance()) {
    terms.start_row(statistics, row);
    sum_chunk(0, cols, terms, ahead, statistics.sum[row], statistics.products[row]);
  }
  if (!streams_x<Terms>(math, tile)) return;
  const std::int64_t row_bytes = tile.x_copy.stride_bytes;
  const std::int64_t rows_per_copy = tile.row_stride[kX] == row_bytes ? rows : 1;
  for (std::int64_t row = 0; row < rows; row += rows_per_copy) {
    std::size_t streamed = 0;
    stream_copy(tile.x_copy.first + row * row_bytes, tile.row<void>(kX, row), streamed,
                rows_per_copy * row_bytes, true);
  }
}

template <class Terms, class Ahead>
SumPass sum_pass_with(PassVariant variant) {
  return variant.short_rows ? sum_short_rows<Terms, Ahead> : sum_rows<Terms, Ahead>;
}

template <class Terms>
SumPass sum_pass(PassVariant variant) {
  using T = typename Terms::Element;
  if constexpr (!kTuned) {
    return sum_rows<Terms, Lookahead<T, 0>>;
  } else {
    if constexpr (sizeof(T) == 4 && Terms::kRowsRead == 1) {
      if (variant.from_last_level) return sum_pass_with<Terms, CrossFetch>(variant);
    }
    return variant.streaming ? sum_pass_with<Terms, Lookahead<T, Terms::kRowsRead>>(variant)
                             : sum_pass_with<Terms, Lookahead<T, 0>>(variant);
  }
}

/// A FinishPass. `Formula::apply(d, math, statistics, row)` does a vector of rows, and returns the
/// mask of those that are fast.
template <class Formula>
bool finish_rows(const NormMath& math, std::int64_t rows, RowStatistics& statistics) {
  // One lane has less latency, and the same bits.
  if (rows == 1) {
    const hn::CappedTag<double, 1> one;
    const bool is_fast = hn::AllTrue(one, Formula::apply(one, math, statistics, 0));
    statistics.is_fast[0] = is_fast ? 1 : 0;
    return is_fast;
  }
  const hn::CappedTag<double, 8> d;
  const hn::Rebind<float, decltype(d)> narrow;
  bool all_fast = true;
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows); row += hn::Lanes(d)) {
    const auto fast = Formula::apply(d, math, statistics, row);
    hn::Store(hn::DemoteTo(narrow, hn::IfThenElseZero(fast, hn::Set(d, 1.0))), narrow,
              &statistics.is_fast[row]);
    all_fast &= hn::AllFalse(d, hn::AndNot(fast, hn::FirstN(d, rows - row)));
  }
  return all_fast;
}

template <class D>
HWY_INLINE void store_as_float(D /*d*/, hn::Vec<D> v, float* to) {
  const hn::Rebind<float, D> narrow;
  hn::Store(hn::DemoteTo(narrow, v), narrow, to);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
