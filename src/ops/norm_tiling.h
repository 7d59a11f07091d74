// Choosing a norm's tiling mode, threads and kind of store.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/machine.h"
#include "normfuse/plan.h"

namespace normfuse {

struct NormWork {
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  /// Read and written, over all operands that have x's shape.
  std::int64_t bytes_per_element;
  /// Into how many parts the rows can be cut for threads; 0 for any.
  std::int64_t row_parts = 0;
  /// Between the rows of x.
  bool has_gaps = false;
};

/// Fills in all but the target. The mode suits `options.threads` or else `likely_threads`, which is
/// no cap: a run may bring a larger pool.
Tiling choose_tiling(const NormWork& work, const Caches& caches, int likely_threads,
                     const PlanOptions& options);

int tiling_key(DType dtype, TilingMode mode);

/// Whether some number of threads could lead to SplitD, and so to a workspace.
bool may_split(const NormWork& work, const PlanOptions& options);

}  // namespace normfuse
