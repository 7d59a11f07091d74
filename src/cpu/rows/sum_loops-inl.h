// The loops of the passes that sum. The first pass is the only one that reads memory: what follows
// finds the row in the cache.
#if defined(NORMFUSE_CPU_SUM_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_SUM_LOOPS_INL_H
#undef NORMFUSE_CPU_SUM_LOOPS_INL_H
#else
#define NORMFUSE_CPU_SUM_LOOPS_INL_H
#endif

#include "cpu/lanes/streaming-inl.h"
#include "cpu/rows/lookahead-inl.h"
#include "cpu/rows/step-inl.h"
#include "cpu/rows/summation-inl.h"

#include <algorithm>

#include "cpu/rows/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// The second kind is for rows whose mean is far from 0. It sums the distances from the first
/// pass's mean, and their squares. That mean is only as good as float32, and their sum corrects it.
enum class Sums { about_zero, about_mean };

template <Sums kSums, class Of, class Access, class T>
HWY_INLINE void add_step(const Cursor<Of>& at, Access access, std::size_t column, std::size_t lane,
                         LaneSums<T>& sum, LaneSums<T>& products) {
  using F = typename Of::Formula;
  const Step<Of, Access> step{{{}, at}, access, column + lane};
  V v = value_of(step);
  if constexpr (kSums == Sums::about_mean) v = sub(v, constant(at.mean));
  v = within_row<T>(access, v);
  V term = v;
  if constexpr (F::kStatistic.is_of_gradient) term = within_row<T>(access, F::gradient(step));
  if constexpr (F::kStatistic.is_centred) sum.add(lane, first(term), second(term));
  products.add_products(lane, first(term), second(term), first(v), second(v));
}

/// One chunk's sums.
template <class Of, Sums kSums>
struct Chunk {
  // NOLINTNEXTLINE(modernize-use-equals-default): that one would not be compiled for this target
  HWY_INLINE Chunk() {}

  /// For whole blocks of 32 columns.
  HWY_INLINE void add_blocks(std::size_t column, std::size_t last, const Cursor<Of>& at,
                             const auto& ahead) {
    for (; column < last; column += kSumLanes) {
      ahead.fetch(column);
      NORMFUSE_UNROLL_STEPS
      for (std::size_t lane = 0; lane < kSumLanes; lane += step_size())
        add_step<kSums>(at, Whole(), column, lane, sum, products);
    }
  }

  /// For fewer than 32.
  HWY_INLINE void add_tail(std::size_t column, std::size_t count, const Cursor<Of>& at) {
    NORMFUSE_UNROLL_STEPS
    for (std::size_t lane = 0; lane < kSumLanes; lane += step_size()) {
      if (lane >= count) break;
      const bool is_whole = lane + step_size() < kSumLanes && lane + step_size() <= count;
      if (kTuned && is_whole) {
        add_step<kSums>(at, Whole(), column, lane, sum, products);
      } else {
        add_step<kSums>(at, First{is_whole ? step_size() : count - lane}, column, lane, sum,
                        products);
      }
    }
  }

  HWY_INLINE void add_to(double& row_sum, double& row_products) {
    if constexpr (Of::Formula::kStatistic.is_centred) row_sum += static_cast<double>(sum.fold());
    row_products += static_cast<double>(products.fold());
  }

  LaneSums<typename Of::Element> sum;
  LaneSums<typename Of::Element> products;
};

// For a part of one chunk's width at most. It is the one loop with code for a row's last few
// columns, which is long.
template <class Of, class Ahead, Sums kSums>
HWY_NOINLINE void sum_part(const Facts& call, const Tile& tile, RowStatistics& statistics,
                           const Part& part) {
  const std::size_t start = part.column;
  const std::size_t tail = part.last % kSumLanes;
  const std::size_t whole = part.last - tail;
  const std::int64_t end = part.row + part.rows;
  Cursor<Of> at(call, tile, statistics, 0);
  Ahead ahead(tile, /*is_writing=*/false);
  while (at.row < part.row) at.advance_all(), ahead.advance();
  for (; at.row < end; at.advance_all(), ahead.advance()) {
    at.start_row(0);
    Chunk<Of, kSums> chunk;
    chunk.add_blocks(start, whole, at, ahead);
    chunk.add_tail(whole, tail, at);
    chunk.add_to(statistics.sum[at.row], statistics.products[at.row]);
  }
}

template <class Of>
HWY_INLINE bool streams_x(const Tile& tile) {
  return Of::kForm.source == Source::kept && tile.x_home.first != nullptr;
}

template <class Of, class Ahead, Sums kSums>
void sum_rows(const Facts& call, const Tile& tile, RowStatistics& statistics) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const bool streams = streams_x<Of>(tile);
  Cursor<Of> at(call, tile, statistics, 0);
  Ahead ahead(tile, /*is_writing=*/false);
  for (; at.row < tile.rows; at.advance_all(), ahead.advance()) {
    at.start_row(0);
    std::size_t streamed = 0;
    for (std::size_t column = 0; column < cols; column += kChunk) {
      const std::size_t last = std::min<std::size_t>(column + kChunk, cols);
      if (kTuned && last % kSumLanes == 0) [[likely]] {
        Chunk<Of, kSums> chunk;
        chunk.add_blocks(column, last, at, ahead);
        chunk.add_to(statistics.sum[at.row], statistics.products[at.row]);
      } else {
        sum_part<Of, Ahead, kSums>(call, tile, statistics, {at.row, 1, column, last});
      }
      // Chunk by chunk, so that memory has writes to do while this pass reads.
      if (streams) {
        stream_copy(at.data[kX], tile.x_home.first + at.row * tile.x_home.stride_bytes, streamed,
                    last * sizeof(typename Of::Element), last == cols);
      }
    }
  }
}

/// The same for rows of one chunk.
template <class Of, class Ahead, Sums kSums>
void sum_short_rows(const Facts& call, const Tile& tile, RowStatistics& statistics) {
  const std::int64_t rows = tile.rows;
  sum_part<Of, Ahead, kSums>(call, tile, statistics, {0, rows, 0, std::size_t(tile.cols)});
  if (!streams_x<Of>(tile)) return;
  const auto [home, home_stride] = tile.x_home;
  const std::int64_t row_bytes = tile.row_stride[kX];
  const std::int64_t rows_per_copy = home_stride == row_bytes ? rows : 1;
  for (std::int64_t row = 0; row < rows; row += rows_per_copy) {
    std::size_t streamed = 0;
    stream_copy(tile.row(kX, row), home + row * home_stride, streamed, rows_per_copy * row_bytes,
                true);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
