// Choosing how a call's rows are run: the mode, threads, groups, prefetching and kind of store.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/machine.h"
#include "cpu/rows/schedule.h"
#include "ops/row_call.h"

namespace normfuse {

/// All that the choice knows of a call.
struct RowWork {
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  /// Read and written, over all operands that have x's shape.
  std::int64_t bytes_per_element;
  /// Into how many parts the rows can be cut for threads; 0 for any.
  std::int64_t row_parts = 0;
  /// Between the rows of x.
  bool has_gaps = false;
  /// Some input's rows are not dense.
  bool is_gathered = false;
  /// The copies of those: of the weights, and of each row of the others.
  std::int64_t gathered_weight_bytes = 0;
  std::int64_t gathered_row_bytes = 0;
  bool reads_only_x = false;
  bool keeps_x = false;
  bool has_statistic = true;
  /// Its columns have partners, so the pass that writes needs whole rows.
  bool is_paired = false;
  /// Those that the last pass writes along the rows; 0 unless all are contiguous.
  int contiguous_outputs = 0;
  /// What the outputs that are summed over the rows need for their partial sums.
  std::size_t summed_bytes = 0;
  /// All rows add to the same sums, and are evenly spaced in every operand.
  bool suits_strips = false;
  /// What a row's result takes on the stage, if it is quantised.
  std::int64_t staged_row_bytes = 0;
};

RowWork work_of(const RowCall& call);

/// Fills in all but the target. The mode suits `options.threads` or else `likely_threads`, which is
/// no cap: a run may bring a larger pool.
cpu::RowSchedule choose_schedule(const RowWork& work, const Caches& caches, int likely_threads,
                                 const PlanOptions& options);

int tiling_key(DType dtype, TilingMode mode);

/// Whether some number of threads could lead to SplitD, and so to a workspace.
bool may_split(const RowWork& work, const PlanOptions& options);

}  // namespace normfuse
