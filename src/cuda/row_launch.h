// A formula on the host's side: which kernels run, and in what shape.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/batch_kernel.h"
#include "cpu/rows/compiled.h"
#include "cuda/band_launch.h"
#include "cuda/kernels.h"
#include "formulas/operand_table.h"
#include "normfuse/plan.h"

namespace normfuse::cuda {

/// The shape of a launch decides the order of summation, so the length of a row alone decides it.
class RowLaunch {
 public:
  using Addresses = formulas::Addresses;

  /// Rows must be dense.
  RowLaunch(std::string_view op, const cpu::CompiledFormula& formula,
            const formulas::OperandTable& operands);

  /// Gives an operand other strides than it was planned with.
  void lay_out(Operand operand, const TensorDesc& desc);
  void run(BatchPart part, const Addresses& addresses, const Calibration& calibration,
           const Context& context) const;

  /// All but the key.
  const Tiling& tiling() const { return tiling_; }
  std::size_t workspace_size() const;

 private:
  void choose_shape(bool may_split);
  void choose_groups(const formulas::OperandTable& operands);
  void load_kernels(std::string_view op, const cpu::CompiledFormula& formula,
                    const formulas::OperandTable& operands);
  std::int64_t blocks_for(std::int64_t rows) const;
  RowAccess access_at(const Addresses& addresses) const;

  RowArguments arguments_{};
  InlineVector<std::size_t, kMaxRank> walk_;
  Dims shape_;
  Operand lead_;
  /// The operands before the statistics.
  Operand in_packs_;
  bool has_statistic_;
  /// It is paired or quantised, so one team writes all of a row.
  bool writes_whole_rows_;
  /// False if only weights' gradients are wanted.
  bool writes_rows_;
  std::int64_t weight_rows_;
  bool weights_have_batch_;
  Tiling tiling_{};
  int threads_ = 0;
  /// A bit for each operand whose rows do not all start and end on a pack's border.
  std::uint32_t ragged_ = 0;
  bool has_weights_by_row_ = false;
  /// By RowAccess, which the addresses have a part in. Only SplitD sums apart.
  std::array<LoadedKernel, 3> summing_;
  std::array<LoadedKernel, 3> writing_;
  std::optional<BandLaunch> bands_;
};

}  // namespace normfuse::cuda
