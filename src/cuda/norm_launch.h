// A forward norm on the host's side: which kernels run, and in what shape.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/batch_kernel.h"
#include "cuda/kernels.h"
#include "formulas/operand_table.h"
#include "normfuse/plan.h"

namespace normfuse::cuda {

/// The shape of a launch decides the order of summation, so the length of a row alone decides it.
class NormLaunch {
 public:
  using Addresses = formulas::Addresses;

  /// Rows must be dense.
  NormLaunch(std::string_view op, std::string_view formula, const formulas::OperandTable& operands);

  /// Gives an operand other strides than it was planned with.
  void lay_out(Operand operand, const TensorDesc& desc);
  void run(BatchPart part, const Addresses& addresses, const Context& context) const;

  /// All but the key.
  const Tiling& tiling() const { return tiling_; }
  std::size_t workspace_size() const;

 private:
  void choose_shape();
  std::int64_t blocks_for(std::int64_t rows) const;
  NormLayout layout_at(const Addresses& addresses) const;

  NormArguments arguments_{};
  std::size_t row_axes_;
  Operand lead_;
  /// The operands before the statistics.
  Operand in_packs_;
  Tiling tiling_{};
  int threads_ = 0;
  /// A bit for each operand whose rows do not all start and end on a pack's border.
  std::uint32_t ragged_ = 0;
  /// By NormLayout, which the addresses have a part in. Only SplitD has a second.
  std::array<LoadedKernel, 3> first_;
  std::array<LoadedKernel, 3> second_;
};

}  // namespace normfuse::cuda
