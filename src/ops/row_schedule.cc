#include "ops/row_schedule.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/float_dispatch.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/rows/layout.h"
#include "cpu/rows/weight_sums.h"
#include "ops/traffic.h"
#include "prototype/checked_call.h"

namespace normfuse {
namespace {

// Norms take threads sooner than other operators: in a model their rows lie in the caches of the
// threads that wrote them, and a lone thread would have to fetch them all.
constexpr double kLeastRowBytesPerThread = kLeastBytesPerThread / 2;
// SplitD meets its threads twice per row.
constexpr double kLeastSplitBytesPerThread = 2 * kLeastBytesPerThread;
constexpr double kLeastSummedBytesPerThread = 128 << 10;
constexpr std::int64_t kMostShortCols = 256;
// Small groups are prefetched from further ahead: in a strided view, the hardware does not.
constexpr std::int64_t kPrefetchGapBytes = 4096;
constexpr std::int64_t kStripCols = 16384;
// With more, the traffic of the summed outputs no longer shows.
constexpr std::int64_t kMostRowsInStrips = cpu::Bands::kBlockRows / 2;

double row_bytes(const RowWork& work) {
  return static_cast<double>(work.cols) * static_cast<double>(work.bytes_per_element);
}
double total_bytes(const RowWork& work) { return static_cast<double>(work.rows) * row_bytes(work); }

std::int64_t row_parts(const RowWork& work) {
  return work.row_parts != 0 ? work.row_parts : work.rows;
}

int threads_for(TilingMode mode, const RowWork& work, int available) {
  if (mode == TilingMode::split_d) {
    return threads_worth(row_bytes(work), kLeastSplitBytesPerThread, available);
  }
  return threads_worth(total_bytes(work), kLeastRowBytesPerThread,
                       std::min<std::int64_t>(available, row_parts(work)));
}

struct Choice {
  TilingMode mode;
  std::string_view reason;
};

Choice choose_mode(const RowWork& work, const Caches& caches, int threads,
                   const PlanOptions& options) {
  if (options.mode) return {*options.mode, "forced"};
  const int by_rows = threads_for(TilingMode::normal, work, threads);
  // Width alone is no reason to split: with a row for each thread, whole rows measure faster.
  if (may_split(work, options)) {
    const int by_columns = threads_for(TilingMode::split_d, work, threads);
    const std::int64_t longest_block = (row_parts(work) + by_rows - 1) / by_rows;
    const double speed_by_rows = double(row_parts(work)) / double(longest_block);
    if (by_columns > 1.2 * speed_by_rows) {
      return {TilingMode::split_d, "too few wide rows for the threads"};
    }
  }
  const bool several_fit =
      2 * (row_bytes(work) + double(work.staged_row_bytes)) <= double(caches.level1);
  if (work.rows <= (several_fit ? by_rows : threads)) {
    return {TilingMode::single_n, "at most one row per thread"};
  }
  if (work.cols <= kMostShortCols) return {TilingMode::merge_n, "short rows"};
  if (several_fit) {
    return {TilingMode::multi_n, "several rows fit in the first-level cache"};
  }
  return {TilingMode::normal, "a row is long enough to work on alone"};
}

Tiling choose_tiling(const RowWork& work, const Caches& caches, int likely_threads,
                     const PlanOptions& options) {
  const int expected = options.threads != 0 ? options.threads : likely_threads;
  const auto [mode, reason] = choose_mode(work, caches, expected, options);
  const int threads = threads_for(mode, work, options.threads != 0 ? options.threads : kMaxThreads);
  // The hardware fetches badly across gaps, so the last level seems far away. Streaming prefetches.
  Caches as_seen = caches;
  as_seen.is_last_level_distant |= work.has_gaps;
  return {.rows = work.rows,
          .cols = work.cols,
          .mode = mode,
          .key = tiling_key(work.dtype, mode),
          .reason = reason,
          .threads = threads,
          .streaming = options.streaming.value_or(
              exceeds_caches(total_bytes(work), as_seen, std::min(threads, expected)))};
}

std::int64_t rows_per_group(TilingMode mode, std::int64_t cols) {
  const std::int64_t rows = cpu::kGroupElements / std::max<std::int64_t>(cols, 1);
  if (mode == TilingMode::merge_n) return std::clamp<std::int64_t>(rows, 2, cpu::kMaxTileRows);
  if (mode == TilingMode::multi_n) return std::clamp<std::int64_t>(rows / 2 * 2, 2, 8);
  return 1;
}

std::int64_t bytes_in_row_of_x(const RowWork& work) {
  return work.cols * static_cast<std::int64_t>(size_of(work.dtype));
}

// 0 if not even one fits.
std::int64_t rows_to_gather(const RowWork& work, const Caches& caches) {
  const std::int64_t room = cpu::kGatherBytes - work.gathered_weight_bytes;
  if (room < work.gathered_row_bytes) return 0;
  if (work.gathered_row_bytes == 0) return work.rows;
  // Enough to use whole lines of a transposed input, and more while they stay in the first level.
  const std::int64_t wanted =
      std::max<std::int64_t>(caches.level1 / 2 / work.gathered_row_bytes, 32);
  return std::int64_t(
      std::bit_floor(std::uint64_t(std::min(wanted, room / work.gathered_row_bytes))));
}

void schedule_pieces(const RowWork& work, bool is_too_wide, cpu::RowSchedule& schedule) {
  schedule.is_in_pieces = true;
  schedule.tiling.group_rows = 1;
  if (work.is_gathered) {
    schedule.tiling.piece_cols = cpu::kChunk;
  } else if (is_too_wide) {
    schedule.tiling.piece_cols = cpu::kGroupElements;
    schedule.prefetch = cpu::Prefetch::next_piece;
  }
}

void schedule_groups(const RowWork& work, const Caches& caches, cpu::RowSchedule& schedule) {
  Tiling& tiling = schedule.tiling;
  tiling.group_rows = rows_per_group(tiling.mode, work.cols);
  if (tiling.group_rows * work.staged_row_bytes > cpu::kStageBytes) tiling.group_rows = 1;
  const std::int64_t group = tiling.group_rows;
  const std::int64_t x_bytes = std::max<std::int64_t>(bytes_in_row_of_x(work), 1);
  schedule.rows_between = kPrefetchGapBytes / x_bytes / group * group;
  schedule.prefetches_weights = tiling.mode == TilingMode::single_n;
  if (tiling.streaming) {
    schedule.prefetch = cpu::Prefetch::next_rows;
    schedule.copies_x = work.keeps_x && x_bytes <= cpu::kRoomBytes / group;
    // Longer rows have so few ragged lines that the copy costs more than it saves. Paired rows
    // are written in two places at once, and stream in no other way.
    const bool wants_copy = work.is_paired
                                ? group * work.cols <= cpu::kGroupElements
                                : group > 1 && work.cols <= kMostShortCols && work.cols % 32 != 0;
    schedule.is_streamed_from_copy = wants_copy && !schedule.is_staged && work.rows > 1 &&
                                     work.contiguous_outputs > 0 &&
                                     work.contiguous_outputs <= cpu::kMostOutputsInRoom;
  } else if (work.dtype == DType::float32 && work.reads_only_x && !work.is_paired &&
             !schedule.is_staged && row_bytes(work) <= double(caches.level2) / 8 &&
             total_bytes(work) > double(caches.last_level) / 4 && caches.level2 >= 1 << 20) {
    // There is so little arithmetic that the last level's latency shows. A core with a smaller
    // second level, such as Zen 3, loses a fifth by this.
    schedule.prefetch = cpu::Prefetch::across_passes;
  }
}

}  // namespace

RowWork work_of(const RowCall& call) {
  using formulas::Extent;
  const formulas::OperandTable& operands = call.operands();
  const OperatorRules& rules = CheckedCall::behind(call.signature()).rules;
  const bool is_in_order = std::ranges::is_sorted(operands.walk, std::greater());
  // In the order in which the rows are taken.
  const auto is_contiguous = [&](formulas::Operand operand) {
    const TensorDesc& desc = *operands.descs[operand];
    if (operands.rows == 0 || desc.strides.empty()) return operands.rows == 0 || is_in_order;
    std::int64_t stride = operands.cols;
    for (const std::size_t axis : operands.walk) {
      if (desc.strides[axis] != stride) return false;
      stride *= desc.shape[axis];
    }
    return is_dense(desc, operands.row_axes);
  };
  RowWork work{operands.dtype, operands.rows, operands.cols, 0};
  work.has_gaps = rules.inputs[rules.rows_input.value_or(0)].layout == Layout::placed_by_kernel ||
                  !is_contiguous(operands.lead);
  work.reads_only_x = operands.inputs(Extent::along_row).size() == 1;
  work.has_statistic = call.formula().statistic.exists;
  work.is_paired = call.formula().pairing != formulas::Pairing::none;
  work.keeps_x = operands.source == formulas::Source::kept;
  for (formulas::Operand i = 0; i < operands.rstd; ++i) {
    if (!operands.has(i) || (i == formulas::kX && call.discards_x())) continue;
    if (operands.rows > 0 && operands.is_input(i) &&
        !is_dense(*operands.descs[i], operands.row_axes)) {
      work.is_gathered = true;
      // Past this nothing fits anyway, and a broadcast row may have more bytes than can be counted.
      const std::int64_t cols = std::min(operands.cols, cpu::kGatherBytes);
      (operands.extents[i] == Extent::weights ? work.gathered_weight_bytes
                                              : work.gathered_row_bytes) +=
          cpu::gathered_row_bytes(cols * operands.element_bytes(i));
    }
    if (operands.extents[i] == Extent::along_row)
      work.bytes_per_element += std::int64_t(size_of(operands.descs[i]->dtype));
  }
  if (operands.quantises)
    work.staged_row_bytes = operands.cols * operands.element_bytes(operands.first_output);
  const formulas::OperandList written = operands.written_last();
  if (std::ranges::all_of(written, is_contiguous)) work.contiguous_outputs = int(written.size());
  if (const std::size_t summed = operands.outputs(Extent::summed).size(); summed > 0) {
    const cpu::Bands bands(operands.rows_per_weight_row());
    work.row_parts = operands.weight_rows * bands.count;
    work.summed_bytes =
        summed * operands.weight_rows * cpu::WeightSums::size_bytes(bands, work.cols);
    work.suits_strips = operands.weight_rows == 1 && cpu::RowLayout(operands).is_evenly_spaced();
  }
  return work;
}

cpu::RowSchedule choose_schedule(const RowWork& work, const Caches& caches, int likely_threads,
                                 const PlanOptions& options) {
  cpu::RowSchedule schedule{choose_tiling(work, caches, likely_threads, options)};
  Tiling& tiling = schedule.tiling;
  const bool splits = tiling.mode == TilingMode::split_d;
  const bool is_too_wide =
      tiling.streaming && !splits && !work.is_paired && bytes_in_row_of_x(work) > caches.level2 / 2;
  schedule.is_staged = work.staged_row_bytes != 0;
  const std::int64_t gathered_rows = work.is_gathered ? rows_to_gather(work, caches) : 0;
  if (splits || is_too_wide || (work.is_gathered && gathered_rows == 0) ||
      work.staged_row_bytes > cpu::kStageBytes) {
    schedule_pieces(work, is_too_wide, schedule);
  } else {
    schedule.gathered_rows = gathered_rows;
    schedule_groups(work, caches, schedule);
  }
  if (work.rows <= kMostRowsInStrips && std::int64_t(work.summed_bytes) > caches.level2 / 2 &&
      work.suits_strips && !work.is_gathered) {
    schedule.strip_cols = kStripCols;
  }
  schedule.totalling_threads =
      threads_worth(double(work.summed_bytes), kLeastSummedBytesPerThread, tiling.threads);

  constexpr std::array kPrefetchNames{"none", "next rows", "next piece", "across passes"};
  tiling.prefetch = kPrefetchNames.at(static_cast<std::size_t>(schedule.prefetch));
  const bool may_reverse = schedule.prefetch == cpu::Prefetch::next_rows ||
                           schedule.prefetch == cpu::Prefetch::next_piece;
  tiling.direction = may_reverse && !schedule.is_staged ? "by address" : "forward";
  return schedule;
}

int tiling_key(DType dtype, TilingMode mode) {
  constexpr std::array kInKeyOrder{DType::float16, DType::float32, DType::bfloat16};
  const auto* found = std::ranges::find(kInKeyOrder, dtype);
  if (found == kInKeyOrder.end()) refuse_dtype(dtype);
  return 10 * static_cast<int>(found - kInKeyOrder.begin() + 1) + static_cast<int>(mode);
}

bool may_split(const RowWork& work, const PlanOptions& options) {
  if (work.rows == 0) return false;
  if (options.mode) return options.mode == TilingMode::split_d;
  return !work.is_paired && row_bytes(work) >= 2 * kLeastSplitBytesPerThread;
}

}  // namespace normfuse
