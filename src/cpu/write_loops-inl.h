// The loops of the pass that writes. What is written is up to a class of Writer, which has:
//
//   Element                     the activation's type
//   Writer(math, tile, statistics, first_row)
//   start_row(), advance(rows)
//   step(access, i, others...)  writes one step of its row, and of the other writers' rows
//   first_aligned(cols)         where every output starts a cache line, or `cols` if nowhere
//   kRowsRead                   how many of x1, x2 and the bias it may be worth prefetching
#if defined(NORMFUSE_CPU_WRITE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#undef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#else
#define NORMFUSE_CPU_WRITE_LOOPS_INL_H
#endif

#include "cpu/operands-inl.h"
#include "cpu/streaming-inl.h"

#include <hwy/cache_control.h>

#include "cpu/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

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
  writer.start_row();
  write_span(first, last, writer);
}

template <class Writer>
void write_rows(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  if constexpr (kTuned) {
    Writer writer(math, tile, statistics, first_row);
    for (std::int64_t left = tile.rows; left > 0; --left, writer.advance(1)) {
      writer.start_row();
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
    upper.start_row();
    lower.start_row();
    write_span(0, cols, upper, lower);
  }
  if (left > 0) write_part<Writer>(math, tile, statistics, first_row, tile.rows - 1, 0, cols);
}

// Streams the whole cache lines of each row. Meanwhile it prefetches a later tile's inputs, or
// memory would have nothing to read for as long as this pass writes.
template <class Writer>
void stream_rows(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                 std::int64_t first_row) {
  constexpr std::size_t kBlock = 32;
  constexpr std::size_t kSize = sizeof(typename Writer::Element);
  const auto cols = static_cast<std::size_t>(tile.cols);
  Writer writer(math, tile, statistics, first_row);
  // An input that is left out stands in as x1, since a needless prefetch is cheaper than a branch.
  std::array<Rows, Writer::kRowsRead> next;
  for (std::size_t input = 0; input < next.size(); ++input) {
    const std::size_t from = tile.next[input] != nullptr ? input : kX1;
    next[input] = {tile.next[from], tile.row_stride[from]};
  }

  for (std::int64_t row = 0; row < tile.rows; ++row, writer.advance(1)) {
    writer.start_row();
    std::size_t i = writer.first_aligned(cols);
    if (i > 0) write_part<Writer>(math, tile, statistics, first_row, row, 0, i);
    for (; i + kBlock <= cols; i += kBlock) {
#pragma GCC unroll 3
      for (const Rows& input : next) {
        hwy::Prefetch(input.first + i * kSize);
        if (kBlock * kSize > kLineBytes) hwy::Prefetch(input.first + i * kSize + kLineBytes);
      }
      NORMFUSE_UNROLL_STEPS
      for (std::size_t j = 0; j < kBlock; j += step_size()) writer.step(Streamed(), i + j);
    }
    if (i < cols) write_part<Writer>(math, tile, statistics, first_row, row, i, cols);
#pragma GCC unroll 3
    for (Rows& input : next) input.first += input.stride_bytes;
  }
}

template <class Writer, bool kHasPairs>
WritePass write_pass(PassVariant variant) {
  // The one-lane target has no stores that bypass the caches.
  if constexpr (HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    if (variant.streaming) return stream_rows<Writer>;
  }
  if constexpr (kHasPairs) {
    if (variant.row_pairs) return write_row_pairs<Writer>;
  }
  return write_rows<Writer>;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
