// The weights' gradients on the host's side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cuda/kernels.h"
#include "formulas/operand_table.h"
#include "normfuse/plan.h"

namespace normfuse::cuda {

/// The shape alone decides the bands, and so the order of summation. Nothing is added atomically.
class BandLaunch {
 public:
  BandLaunch(std::string_view op, std::string_view formula, const formulas::OperandTable& operands);

  /// For a run with so many rows of weights, and so many rows for each.
  Bands bands_for(std::int64_t weight_rows, std::int64_t rows) const;
  void run(RowArguments arguments, const Context& context) const;
  std::size_t workspace_size() const { return kPackBytes + summed_.size() * bytes_each_; }

 private:
  formulas::OperandList summed_;
  std::int64_t planned_rows_;
  /// The columns, rounded up to whole packs.
  std::int64_t pitch_;
  std::int64_t most_bands_;
  std::size_t bytes_each_;
  LoadedKernel sum_;
  LoadedKernel total_;
};

}  // namespace normfuse::cuda
