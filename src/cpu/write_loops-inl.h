// The loops of the pass that writes. What is written is up to a class of Writer, which has:
//
//   Element                     the activation's type
//   Writer(math, tile, statistics, first_row)
//   start_row(column), advance(rows)
//   step(access, i, others...)  writes one step of its row, and of the other writers' rows
//   first_aligned(cols)         where every output starts a cache line, or `cols` if nowhere
//   kRowsRead                   how many of x1, x2 and the bias it may be worth prefetching
#if defined(NORMFUSE_CPU_WRITE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#undef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#else
#define NORMFUSE_CPU_WRITE_LOOPS_INL_H
#endif

#include "cpu/lookahead-inl.h"
#include "cpu/operands-inl.h"
#include "cpu/streaming-inl.h"

#include "cpu/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Columns per prefetch, and a whole number of cache lines in any dtype.
inline constexpr std::size_t kWriteBlock = 32;

template <class Writer, class... Others>
HWY_INLINE void write_span(std::size_t first, std::size_t last, const Writer& writer,
                           const Others&... others) {
  std::size_t i = first;
  for (; i + step_size() <= last; i += step_size()) writer.step(Whole(), i, others...);
  if (i < last) writer.step(First{last - i}, i, others...);
}

// Out of line, for what is left over.
template <class Writer>
HWY_NOINLINE void write_part(const NormMath& math, const Tile& tile,
                             const RowStatistics& statistics, std::int64_t first_row,
                             std::int64_t row, std::size_t first, std::size_t last) {
  Writer writer(math, tile, statistics, first_row);
  writer.advance(row);
  writer.start_row(first);
  write_span(first, last, writer);
}

template <class Writer>
void write_rows(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  if constexpr (kTuned) {
    Writer writer(math, tile, statistics, first_row);
    for (std::int64_t left = tile.rows; left > 0; --left, writer.advance(1)) {
      writer.start_row(0);
      write_span(0, cols, writer);
    }
  } else {
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      write_part<Writer>(math, tile, statistics, first_row, row, 0, cols);
    }
  }
}

template <class Writer>
void write_row_pairs(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                     std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Writer upper(math, tile, statistics, first_row);
  std::int64_t left = tile.rows;
  for (; left >= 2; left -= 2, upper.advance(2)) {
    Writer lower = upper;
    lower.advance(1);
    upper.start_row(0);
    lower.start_row(0);
    write_span(0, cols, upper, lower);
  }
  if (left > 0) write_part<Writer>(math, tile, statistics, first_row, tile.rows - 1, 0, cols);
}

template <class Writer>
void write_rows_and_fetch(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                          std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Writer writer(math, tile, statistics, first_row);
  CrossFetch ahead(tile, /*is_writing=*/true);
  for (std::int64_t left = tile.rows; left > 0; --left, writer.advance(1), ahead.advance()) {
    writer.start_row(0);
    std::size_t i = 0;
    for (; i + kWriteBlock <= cols; i += kWriteBlock) {
      ahead.fetch(i);
      NORMFUSE_UNROLL_STEPS
      for (std::size_t j = 0; j < kWriteBlock; j += step_size()) writer.step(Whole(), i + j);
    }
    write_span(i, cols, writer);
  }
}

// Streams the whole cache lines of each row.
template <class Writer>
void stream_rows(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                 std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Writer writer(math, tile, statistics, first_row);
  Lookahead<typename Writer::Element, Writer::kRowsRead> ahead(tile, /*is_writing=*/true);
  // Weight gradients take the rows in order.
  const std::int64_t row_step = tile.is_written_in_reverse && !math.backward ? -1 : 1;
  const std::size_t step = tile.is_written_in_reverse ? 0 - kWriteBlock : kWriteBlock;
  std::int64_t row = row_step < 0 ? tile.rows - 1 : 0;
  if (row > 0) writer.advance(row);
  for (std::int64_t left = tile.rows; left > 0;
       --left, row += row_step, writer.advance(row_step), ahead.advance()) {
    const std::size_t first = writer.first_aligned(cols);
    const std::size_t last = first + (cols - first) / kWriteBlock * kWriteBlock;
    writer.start_row(first);
    if (first > 0) write_part<Writer>(math, tile, statistics, first_row, row, 0, first);
    std::size_t i = tile.is_written_in_reverse ? last - kWriteBlock : first;
    for (std::size_t column = first; column < last; column += kWriteBlock, i += step) {
      ahead.fetch(column);
      NORMFUSE_UNROLL_STEPS
      for (std::size_t j = 0; j < kWriteBlock; j += step_size()) writer.step(Streamed(), i + j);
    }
    if (last < cols) write_part<Writer>(math, tile, statistics, first_row, row, last, cols);
  }
}

template <class Writer, bool kHasPairs>
WritePass write_pass(PassVariant variant) {
  // The one-lane target has no stores that bypass the caches.
  if constexpr (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    if (variant.streaming) return stream_rows<Writer>;
  }
  if constexpr (kTuned && sizeof(typename Writer::Element) == 4 && Writer::kRowsRead == 2) {
    if (variant.from_last_level) return write_rows_and_fetch<Writer>;
  }
  if constexpr (kHasPairs) {
    if (variant.row_pairs) return write_row_pairs<Writer>;
  }
  return write_rows<Writer>;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
