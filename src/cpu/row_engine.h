// The row engine: which pass runs on which tile, and when. Every norm and gradient runs on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/passes.h"
#include "cpu/row_layout.h"
#include "cpu/sequential_output.h"
#include "normfuse/plan.h"

namespace normfuse::cpu {

class RowEngine {
 public:
  /// The descs must outlive this.
  RowEngine(const NormMath& math, const OperandDescs& descs, std::size_t row_axes,
            const Tiling& tiling, const Target& target);

  /// Runs the rows [first, last) on this thread, or for SplitD each row on the context's threads.
  /// The caller sets the default floating-point mode before, and calls `finish_thread` after.
  void run(const Addresses& base, std::int64_t first, std::int64_t last,
           const Context& context) const;
  void finish_thread() const;

  // For a gradient of at most kMaxTileRows rows, which can then be written column by column.

  /// Whether every row is dense, and they are evenly spaced.
  bool is_one_tile() const;
  /// Sums all rows, and writes nothing. Returns whether all are fast.
  bool sum_rows(const Addresses& base, RowStatistics& statistics, const Context& context) const;
  /// `base` has weight sums that are for these columns alone.
  void write_columns(const Addresses& base, const RowStatistics& statistics, std::int64_t first,
                     std::int64_t count) const;

  /// How many threads may call `run`, each on rows of its own.
  int row_threads() const { return tiling_.mode == TilingMode::split_d ? 1 : tiling_.threads; }
  const Tiling& tiling() const { return tiling_; }

  /// What SplitD takes from the start of the workspace: one row's chunk sums.
  static std::size_t split_workspace_size(std::int64_t cols);

 private:
  class Pieces;

  void run_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                  std::byte* room) const;
  void stream_groups(const Addresses& base, std::int64_t first, std::int64_t last) const;
  void aim_prefetch(Tile& group, const Addresses& base, std::int64_t left,
                    std::int64_t next_run) const;
  template <class Sum>
  bool find_statistics(std::int64_t rows, RowStatistics& statistics, const Sum& sum) const;
  void run_group_staged(const Tile& group, std::byte* room) const;
  void run_group(const Tile& group) const;
  bool sum_in_pieces(const Tile& row, RowStatistics& statistics, const Context& context) const;
  void run_row_in_pieces(const Tile& row, const Context& context) const;
  void sum_split(SumPass pass, const Tile& row, RowStatistics& statistics,
                 const Context& context) const;
  void sum_chunks(SumPass pass, Tile piece, float mean, double* chunk_sums) const;
  void run_slow_row(const Tile& row) const;
  void store_statistics(const Tile& tile, const float* mean, const float* rstd) const;
  void prefetch_weights(const Addresses& base) const;

  std::int64_t size_of_element(std::size_t operand) const {
    return static_cast<std::int64_t>(size_of(math_.dtypes[operand]));
  }

  NormMath math_;
  OperandDescs descs_;
  std::size_t row_axes_;
  Tiling tiling_;
  RowLayout layout_;
  /// Null unless outputs are streamed from a copy.
  StreamCopy stream_staged_;
  bool from_last_level_;
  Passes passes_;
  std::int64_t group_rows_;
  /// Between a group and the one that it prefetches.
  std::int64_t rows_between_;
  /// Per input: whether its rows are not dense.
  std::array<bool, kInputs> gathered_{};
  bool any_gathered_ = false;
  /// The next row, if it were prefetched, would leave the caches before its turn.
  bool is_too_wide_ = false;
};

}  // namespace normfuse::cpu
