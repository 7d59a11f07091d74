// The row engine: it runs a formula's passes on tiles, as a schedule says. It knows no operator.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/rows/compiled.h"
#include "cpu/rows/layout.h"
#include "cpu/rows/quantiser.h"
#include "cpu/sequential_output.h"
#include "support/function_ref.h"

namespace normfuse::cpu {

inline std::uintptr_t distance_in_page(const std::byte* from, const std::byte* to) {
  return (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % kPage;
}

class RowEngine {
 public:
  /// The table must outlive this. `discards_x` means that the caller has skipped the output x,
  /// so the passes keep it in the first result's memory until that is written.
  RowEngine(const CompiledFormula& formula, const OperandTable& operands, bool discards_x,
            const RowSchedule& schedule, const Target& target);

  /// Runs the rows [first, last) on this thread, or for SplitD each row on the context's threads.
  /// The caller sets the default floating-point mode before, and calls `finish_thread` after.
  void run(const Addresses& base, std::int64_t first, std::int64_t last, const Context& context,
           const CodeWeights* code_weights = nullptr) const;
  void finish_thread() const;

  // For a schedule in strips.

  /// Sums all rows, and writes nothing. Returns whether all are fast.
  bool sum_rows(const Addresses& base, std::int64_t rows, RowStatistics& statistics,
                const Context& context) const;
  /// `base` has summed outputs that are for these columns alone.
  void write_strip(const Addresses& base, std::int64_t rows, const RowStatistics& statistics,
                   std::int64_t first, std::int64_t count) const;

  /// How many threads may call `run`, each on rows of its own.
  int row_threads() const { return is_split() ? 1 : tiling().threads; }
  const RowSchedule& schedule() const { return schedule_; }
  const Tiling& tiling() const { return schedule_.tiling; }

  /// What SplitD takes from the start of the workspace: one row's chunk sums.
  static std::size_t split_workspace_size(std::int64_t cols);

 private:
  class Pieces;
  class StagedRow;
  using PieceWriter = FunctionRef<const Tile&>;

  // groups.cc
  void run_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                  const CodeWeights* code_weights, std::byte* room) const;
  void run_evenly_spaced(Tile& group, const Addresses& base, std::int64_t next_run,
                         std::byte* room) const;
  void stream_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                     const CodeWeights* code_weights) const;
  void aim_prefetch(Tile& group, const Addresses& base, std::int64_t left,
                    std::int64_t next_run) const;
  void run_group_in_room(const Tile& group, std::byte* room) const;
  void run_group(const Tile& group) const;
  bool sum_about_means(const Tile& tile, RowStatistics& statistics,
                       FunctionRef<SumPass, const Tile&, RowStatistics&> sum) const;
  void write_group(const Tile& group, const RowStatistics& statistics,
                   std::int64_t first_row) const;
  bool needs_reversal(const Tile& tile) const;
  void store_statistics(const Tile& tile, const float* mean, const float* rstd) const;
  void prefetch_weights(const Addresses& base) const;

  // pieces.cc
  bool sum_in_pieces(const Tile& row, RowStatistics& statistics, const Context& context) const;
  void run_row_in_pieces(const Tile& row, const Context& context) const;
  void sum_split(SumPass pass, const Tile& row, RowStatistics& statistics,
                 const Context& context) const;
  void sum_chunks(SumPass pass, Tile piece, float mean, double* chunk_sums) const;
  void write_row(const Tile& row, PieceWriter write, ThreadPool* pool, int threads) const;
  void write_pieces(const Tile& row, std::int64_t first, std::int64_t last,
                    PieceWriter write) const;

  // gathering.cc
  void gather_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                     const CodeWeights* code_weights, std::byte* room) const;
  void gather_rows(Operand input, Rows from, std::int64_t rows, Rows to) const;

  // hard_rows.cc
  /// For a row that is not fast. False if it has left the row to the fast pass after all.
  bool run_hard_row(const Tile& row, RowStatistics& statistics, std::int64_t index) const;
  unsigned non_finite_in(const Tile& piece, Operand operand) const;
  void write_around_infs(const Tile& piece, const RowStatistics& statistics,
                         std::int64_t index) const;
  bool overflows(const Tile& row, const RowStatistics& statistics, std::int64_t index) const;
  ExactStatistics sum_exactly(const Tile& row) const;
  void write_exactly(const Tile& row, const ExactStatistics& exact) const;

  // staging.cc
  void quantise_group(const Tile& group, const RowStatistics& statistics,
                      std::int64_t first_row) const;
  void quantise_row(const Tile& row, PieceWriter write, ThreadPool* pool, int threads) const;
  CodeTile code_tile(const Tile& tile, Rows values) const;

  bool is_split() const { return tiling().mode == TilingMode::split_d; }

  /// Has `tile` prefetch the inputs of `later`, from that row of it on.
  void aim_at(Tile& tile, const Tile& later, std::int64_t row = 0) const {
    for (std::size_t i = 0; i < kMostPrefetched; ++i)
      tile.next[i] = {later.row(prefetched_[i], row), later.row_stride[prefetched_[i]]};
  }

  /// Returns whether all rows are fast. `sum(pass, tile, statistics)` runs a summing pass.
  template <class Sum>
  bool find_statistics(const Tile& tile, RowStatistics& statistics, const Sum& sum) const {
    if (passes_.sums[0] == nullptr) return true;
    statistics.clear_sums(tile.rows);
    sum(passes_.sums[0], tile, statistics);
    if (finishes_[0](finish_settings_, tile.rows, statistics)) return true;
    return passes_.sums[1] != nullptr && sum_about_means(tile, statistics, sum);
  }

  const CompiledFormula& formula_;
  const OperandTable& operands_;
  const Target& target_;
  bool discards_x_;
  RowSchedule schedule_;
  RowLayout layout_;
  FastPasses passes_;
  std::array<Finish, 2> finishes_;
  FinishSettings finish_settings_;
  Quantiser quantiser_{};
  /// Null unless the schedule streams from a copy.
  StreamCopy stream_copy_;
  /// Inputs whose rows are not dense.
  OperandList gathered_;
  OperandList summed_;
  /// From one column to the next; 0 for an operand that is per row, summed or left out.
  std::array<std::int64_t, kMostOperands> column_bytes_{};
  std::array<Operand, kMostPrefetched> prefetched_{};
  /// What the last pass reads, and what it writes along the row.
  OperandList reread_;
  OperandList written_;
};

}  // namespace normfuse::cpu
