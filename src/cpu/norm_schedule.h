// The tiling modes: who runs which pass on which tile, and when.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/norm_passes.h"
#include "cpu/row_layout.h"
#include "normfuse/plan.h"

namespace normfuse::cpu {

class NormSchedule {
 public:
  /// The descs must outlive this.
  NormSchedule(const NormMath& math, const OperandDescs& descs, std::size_t row_axes,
               const Tiling& tiling, const Target& target);

  void run(const Addresses& base, const Context& context) const;

  const Tiling& tiling() const { return tiling_; }

  /// SplitD's workspace: one row's chunk sums.
  static std::size_t split_workspace_size(std::int64_t cols);

 private:
  class Pieces;

  void run_rows(const Addresses& base, std::int64_t first, std::int64_t last) const;
  void run_one_row(const Tile& row) const;
  void run_groups(Tile run, std::byte* x_copy) const;
  void stream_groups(const Tile& run) const;
  void write_mixed_group(const Tile& group, const float* rstd) const;
  void run_gathered_row(const Tile& row) const;
  void run_split_row(const Tile& row, const Context& context) const;
  void measure_chunks(Tile piece, double* chunk_sums) const;
  void write_columns(const Tile& row, std::int64_t first, std::int64_t last, float rstd) const;
  void finish_slow_row(const Tile& row) const;
  bool finish_group(const double* sums, std::int64_t count, float* rstd) const;
  float finish_row(double sum) const;

  Tile rows_of(const Tile& tile, std::int64_t first, std::int64_t count) const;

  NormMath math_;
  OperandDescs descs_;
  std::size_t row_axes_;
  Tiling tiling_;
  RowLayout layout_;
  NormPasses passes_;
  std::int64_t group_rows_;
  /// Per input (x1, x2, gamma): whether its rows are not dense.
  std::array<bool, kX> gathered_{};
  bool any_gathered_ = false;
};

}  // namespace normfuse::cpu
