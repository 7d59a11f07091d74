// The loops of the pass that writes.
#if defined(NORMFUSE_CPU_WRITE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#undef NORMFUSE_CPU_WRITE_LOOPS_INL_H
#else
#define NORMFUSE_CPU_WRITE_LOOPS_INL_H
#endif

#include "cpu/lanes/streaming-inl.h"
#include "cpu/rows/lookahead-inl.h"
#include "cpu/rows/step-inl.h"

#include "cpu/rows/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Columns per prefetch, and a whole number of cache lines in any dtype.
inline constexpr std::size_t kWriteBlock = 32;

template <class Access, class Of>
HWY_INLINE void write_step(Access access, std::size_t column, const Cursor<Of>& at) {
  const Step<Of, Access> step{{{}, at}, access, column};
  write_results(step, value_of(step));
}

// GCC does not always see that both rows take the same branch, so that one reads what the other
// left.
HWY_DIAGNOSTICS(push)
#if HWY_COMPILER_GCC_ACTUAL
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
// Summed outputs still take the rows in order, so pairing them changes no bit.
template <class Access, class Of>
HWY_INLINE void write_step(Access access, std::size_t column, const Cursor<Of>& upper_row,
                           const Cursor<Of>& lower_row) {
  HWY_ALIGN std::array<float, Of::Formula::kOperands * kMaxStep> handover;
  const Step<Of, Access, Turn::upper> upper{{{}, upper_row}, access, column, handover.data()};
  const Step<Of, Access, Turn::lower> lower{{{}, lower_row}, access, column, handover.data()};
  write_results(upper, value_of(upper));
  write_results(lower, value_of(lower));
}
HWY_DIAGNOSTICS(pop)

template <class Access, class Of>
HWY_INLINE void write_block(std::size_t column, const Cursor<Of>& at) {
  NORMFUSE_UNROLL_STEPS
  for (std::size_t i = 0; i < kWriteBlock; i += step_size()) write_step(Access(), column + i, at);
}

// The one loop with code for a row's last few columns, which is long. The others leave them to it.
template <class Of>
HWY_NOINLINE void write_part(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                             std::int64_t first_row, const Part& part) {
  const std::size_t start = part.column;
  const First tail{(part.last - start) % step_size()};
  const std::size_t whole = part.last - tail.count;
  Cursor<Of> at(call, tile, statistics, first_row);
  if (part.row != 0) at.advance(part.row);
  for (std::int64_t left = part.rows; left > 0; --left, at.advance(1)) {
    at.start_row(start);
    for (std::size_t column = start; column < whole; column += step_size())
      write_step(Whole(), column, at);
    if (tail.count != 0) write_step(tail, whole, at);
  }
}

template <class Of>
void write_rows(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                std::int64_t first_row) {
  write_part<Of>(call, tile, statistics, first_row, {0, tile.rows, 0, std::size_t(tile.cols)});
}

template <class Of>
void write_row_pairs(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                     std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const std::size_t whole = cols / step_size() * step_size();
  const std::int64_t paired = tile.rows & ~1;
  Cursor<Of> upper(call, tile, statistics, first_row);
  for (std::int64_t left = paired; left > 0; left -= 2, upper.advance(2)) {
    Cursor<Of> lower = upper;
    lower.advance(1);
    upper.start_row(0);
    lower.start_row(0);
    for (std::size_t column = 0; column < whole; column += step_size())
      write_step(Whole(), column, upper, lower);
  }
  if (whole < cols) write_part<Of>(call, tile, statistics, first_row, {0, paired, whole, cols});
  if (paired < tile.rows) write_part<Of>(call, tile, statistics, first_row, {paired, 1, 0, cols});
}

template <class Of, class Ahead>
void write_rows_and_fetch(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                          std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  const std::size_t whole = cols / kWriteBlock * kWriteBlock;
  Cursor<Of> at(call, tile, statistics, first_row);
  Ahead ahead(tile, /*is_writing=*/true);
  for (std::int64_t left = tile.rows; left > 0; --left, at.advance(1), ahead.advance()) {
    at.start_row(0);
    for (std::size_t column = 0; column < whole; column += kWriteBlock) {
      ahead.fetch(column);
      write_block<Whole>(column, at);
    }
  }
  if (whole < cols) write_part<Of>(call, tile, statistics, first_row, {0, tile.rows, whole, cols});
}

/// Finds the first column at which every output starts a cache line.
struct LineStart {
  template <Operand kOperand, class Of>
  HWY_INLINE void consider(const Cursor<Of>& at) {
    constexpr Set kAmong = access::kDTypes<kOperand, Of> & ~kAbsent;
    constexpr bool kIsWritten =
        kOperand == kX ? Of::kForm.source == Source::made : kOperand >= Of::Formula::kInputs;
    if constexpr (kIsWritten && Of::kForm.extents[kOperand] == Extent::along_row) {
      if (!has<kOperand>(InRow<Of>{{}, at})) return;
      const bool is_wide =
          kAmong == kFloat32 || ((kAmong & kFloat32) != 0 && at.dtypes[kOperand] == DType::float32);
      const int log2_size = is_wide ? 2 : 1;
      if (!is_set) column = bytes_to_line(at.data[kOperand]) >> log2_size;
      agree &= !is_set || bytes_to_line(at.data[kOperand] + (column << log2_size)) == 0;
      is_set = true;
    }
  }

  /// `cols` if there is none.
  template <class Of, Operand... kAll>
  static HWY_INLINE std::size_t of(const Cursor<Of, std::index_sequence<kAll...>>& at,
                                   std::size_t cols) {
    LineStart start;
    (start.consider<kAll>(at), ...);
    return start.agree && start.column < cols ? start.column : cols;
  }

  std::size_t column = 0;
  bool is_set = false;
  bool agree = true;
};

// Streams the whole cache lines of each row.
template <class Of, std::size_t kPrefetchedInputs>
void stream_rows(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                 std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Cursor<Of> at(call, tile, statistics, first_row);
  Lookahead<typename Of::Element, kPrefetchedInputs, !Of::Formula::kStatistic.exists> ahead(
      tile, /*is_writing=*/true);
  constexpr bool kKeepsRowOrder = Of::kForm.has(Extent::summed);
  const std::int64_t row_step = tile.is_written_in_reverse && !kKeepsRowOrder ? -1 : 1;
  const std::size_t step = tile.is_written_in_reverse ? 0 - kWriteBlock : kWriteBlock;
  std::int64_t row = row_step < 0 ? tile.rows - 1 : 0;
  if (row > 0) at.advance(row);
  for (std::int64_t left = tile.rows; left > 0;
       --left, row += row_step, at.advance(row_step), ahead.advance()) {
    const std::size_t start = LineStart::of(at, cols);
    const std::size_t last = start + (cols - start) / kWriteBlock * kWriteBlock;
    at.start_row(start);
    if (start > 0) write_part<Of>(call, tile, statistics, first_row, {row, 1, 0, start});
    std::size_t column = tile.is_written_in_reverse ? last - kWriteBlock : start;
    for (std::size_t done = start; done < last; done += kWriteBlock, column += step) {
      ahead.fetch(done);
      write_block<Streamed>(column, at);
    }
    if (last < cols) write_part<Of>(call, tile, statistics, first_row, {row, 1, last, cols});
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
