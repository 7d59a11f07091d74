#include "ops/norm_tiling.h"

#include <algorithm>

#include "core/parallel.h"
#include "ops/traffic.h"

namespace normfuse {
namespace {

// SplitD meets its threads twice per row.
constexpr double kLeastSplitBytesPerThread = 2 * kLeastBytesPerThread;
constexpr std::int64_t kMostShortCols = 256;

double row_bytes(const NormWork& work) {
  return static_cast<double>(work.cols) * static_cast<double>(work.bytes_per_element);
}
double total_bytes(const NormWork& work) {
  return static_cast<double>(work.rows) * row_bytes(work);
}

std::int64_t row_parts(const NormWork& work) {
  return work.row_parts != 0 ? work.row_parts : work.rows;
}

int threads_for(TilingMode mode, const NormWork& work, int available) {
  if (mode == TilingMode::split_d) {
    return threads_worth(row_bytes(work), kLeastSplitBytesPerThread, available);
  }
  return threads_worth(total_bytes(work), kLeastBytesPerThread,
                       std::min<std::int64_t>(available, row_parts(work)));
}

struct Choice {
  TilingMode mode;
  std::string_view reason;
};

Choice choose_mode(const NormWork& work, const Caches& caches, int threads,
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
  const bool several_fit = 2 * row_bytes(work) <= double(caches.level1);
  if (work.rows <= (several_fit ? by_rows : threads)) {
    return {TilingMode::single_n, "at most one row per thread"};
  }
  if (work.cols <= kMostShortCols) return {TilingMode::merge_n, "short rows"};
  if (several_fit) {
    return {TilingMode::multi_n, "several rows fit in the first-level cache"};
  }
  return {TilingMode::normal, "a row is long enough to work on alone"};
}

}  // namespace

int tiling_key(DType dtype, TilingMode mode) {
  return (dtype == DType::float16   ? 10
          : dtype == DType::float32 ? 20
                                    : 30) +
         static_cast<int>(mode);
}

bool may_split(const NormWork& work, const PlanOptions& options) {
  if (work.rows == 0) return false;
  if (options.mode) return options.mode == TilingMode::split_d;
  return row_bytes(work) >= 2 * kLeastSplitBytesPerThread;
}

Tiling choose_tiling(const NormWork& work, const Caches& caches, int likely_threads,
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

}  // namespace normfuse
