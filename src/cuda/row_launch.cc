#include "cuda/row_launch.h"

#include <algorithm>
#include <bit>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse::cuda {
namespace {

constexpr int kMergeThreads = 128;

void set_bit(std::uint32_t& bits, Operand index, bool value) {
  bits = (bits & ~(1U << index)) | static_cast<std::uint32_t>(value) << index;
}

}  // namespace

RowLaunch::RowLaunch(std::string_view op, const cpu::CompiledFormula& formula,
                     const formulas::OperandTable& operands)
    : walk_(operands.walk),
      shape_(operands.descs[operands.lead]->shape),
      lead_(first_input(operands.source)),
      in_packs_(operands.rstd),
      has_statistic_(formula.statistic.exists),
      writes_whole_rows_(operands.quantises || formula.pairing != formulas::Pairing::none),
      writes_rows_(!formula.statistic.is_of_gradient ||
                   !operands.outputs(formulas::Extent::along_row).empty()),
      weight_rows_(operands.weight_rows),
      weights_have_batch_(operands.weights_have_batch) {
  arguments_.rows = tiling_.rows = operands.rows;
  arguments_.cols = tiling_.cols = operands.cols;
  arguments_.inverse_cols = static_cast<float>(1 / static_cast<double>(tiling_.cols));
  arguments_.settings = operands.settings;
  arguments_.dtypes = operands.dtypes;
  arguments_.turned_cols = std::int64_t(operands.turned_cols);
  arguments_.angles = arguments_.turned_cols / (operands.has_angle_per_pair ? 2 : 1);
  // Only a forward statistic must be summed from registers. Without one, a team can loop.
  choose_shape(has_statistic_ ? !formula.statistic.is_of_gradient : !writes_whole_rows_);
  if (operands.quantises) choose_groups(operands);
  for (Operand operand = 0; operand < operands.size(); ++operand) {
    if (!operands.has(operand) || operands.extents[operand] == formulas::Extent::summed) continue;
    const TensorDesc& desc = *operands.descs[operand];
    lay_out(operand, desc);
    has_weights_by_row_ |= operands.extents[operand] == formulas::Extent::weights &&
                           count_elements(desc.shape) != operands.cols;
  }
  load_kernels(op, formula, operands);
  if (!operands.outputs(formulas::Extent::summed).empty())
    bands_.emplace(op, formula.name, operands);
}

void RowLaunch::load_kernels(std::string_view op, const cpu::CompiledFormula& formula,
                             const formulas::OperandTable& operands) {
  const auto find = operands.quantises                 ? find_quantising_kernel
                    : formula.statistic.is_of_gradient ? find_gradient_kernel
                    : formula.makes_x                  ? find_norm_kernel
                                                       : find_layer_kernel;
  const bool splits = tiling_.mode == TilingMode::split_d;
  for (std::size_t access = 0; access < writing_.size(); ++access) {
    const auto load = [&](RowStage stage) {
      const Entry entry = find({stage, formula.name, operands, static_cast<RowAccess>(access)});
      if (entry == nullptr)
        fail(ErrorCode::unsupported, op, ": its formula is not compiled for a GPU");
      return LoadedKernel(op, operands.descs[operands.lead]->device.index, entry);
    };
    writing_[access] = load(splits ? RowStage::write_parts : RowStage::whole_rows);
    if (splits && has_statistic_) summing_[access] = load(RowStage::sum_parts);
  }
}

void RowLaunch::choose_groups(const formulas::OperandTable& operands) {
  constexpr std::int64_t kMostColsForLanes = kWarp * kColsPerThread;
  Quantising& how = arguments_.quantising;
  how.codes = operands.descs[operands.first_output]->dtype;
  how.group_cols = std::max<std::int64_t>(operands.group_cols, 1);
  how.groups = operands.cols / how.group_cols;
  // A lane for each pack of eight.
  const int log2_packs = std::bit_width(std::uint64_t(how.group_cols - 1) / 8);
  how.log2_lanes =
      how.group_cols > kMostColsForLanes ? -1 : std::min(log2_packs, arguments_.log2_lanes);
}

void RowLaunch::choose_shape(bool may_split) {
  const std::int64_t needed = divide_up(tiling_.cols, kColsPerThread);
  // A second lane fills the other half of each 32-byte sector.
  const auto lanes =
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(needed, 2, kWarp)));
  arguments_.log2_lanes = std::countr_zero(lanes);
  arguments_.is_row_per_block = needed > kWarp;
  tiling_.target = "cuda";
  if (needed <= kWarp) {
    tiling_.mode = TilingMode::merge_n;
    tiling_.reason = "a row fits in a warp's registers";
    threads_ = kMergeThreads;
  } else if (needed <= kMostRowThreads) {
    tiling_.mode = TilingMode::normal;
    tiling_.reason = "a row fits in a block's registers";
    threads_ = static_cast<int>(divide_up(needed, kWarp) * kWarp);
  } else if (!may_split) {
    tiling_.mode = TilingMode::normal;
    tiling_.reason = "a block goes along each row";
    threads_ = kMostRowThreads;
  } else {
    tiling_.mode = TilingMode::split_d;
    tiling_.reason = "a row is too wide for a block's registers";
    threads_ = kSplitThreads;
    // No more parts than a block has threads to add them up.
    const std::int64_t tiles_per_part = divide_up(divide_up(needed, threads_), threads_);
    arguments_.part_cols = tiles_per_part * threads_ * kColsPerThread;
    arguments_.parts = static_cast<int>(divide_up(tiling_.cols, arguments_.part_cols));
  }
}

std::int64_t RowLaunch::blocks_for(std::int64_t rows) const {
  if (tiling_.mode == TilingMode::merge_n)
    return divide_up(rows, threads_ >> arguments_.log2_lanes);
  return tiling_.mode == TilingMode::split_d ? rows * arguments_.parts : rows;
}

void RowLaunch::lay_out(Operand operand, const TensorDesc& desc) {
  const Walk walk = walk_of(desc, shape_, walk_);
  arguments_.walks[operand] = walk;
  arguments_.tensors[operand].row_stride = walk.axes[0].stride_bytes;
  set_bit(arguments_.uneven, operand, walk.rank > 1);
  const bool is_whole_packs = tiling_.cols * element_size(desc) % kPackBytes == 0;
  set_bit(ragged_, operand, operand < in_packs_ && !(is_whole_packs && walk.keeps_alignment()));
}

RowAccess RowLaunch::access_at(const Addresses& addresses) const {
  std::uintptr_t low_bits = 0;
  for (Operand operand = 0; operand < in_packs_; ++operand)
    low_bits |= reinterpret_cast<std::uintptr_t>(addresses[operand]);
  if (ragged_ != 0 || has_weights_by_row_ || low_bits % kPackBytes != 0) return RowAccess::any;
  return (arguments_.uneven & ~(1U << lead_)) == 0 ? RowAccess::plain : RowAccess::packed;
}

void RowLaunch::run(BatchPart part, const Addresses& addresses, const Calibration& calibration,
                    const Context& context) const {
  RowArguments arguments = arguments_;
  arguments.rows = part.of(arguments.rows);
  for (Operand operand = 0; operand < kMostOperands; ++operand)
    arguments.tensors[operand].data = addresses[operand];
  arguments.moments = reinterpret_cast<Moments<double>*>(context.workspace.data());
  static_cast<Calibration&>(arguments.quantising) = calibration;
  if (bands_) {
    const std::int64_t weight_rows = weights_have_batch_ ? part.of(weight_rows_) : weight_rows_;
    arguments.bands =
        bands_->bands_for(weight_rows, arguments.rows == 0 ? 0 : arguments.rows / weight_rows);
    bands_->run(arguments, context);
  }
  if (!writes_rows_) return;
  const auto access = static_cast<std::size_t>(access_at(addresses));
  std::int64_t blocks = blocks_for(arguments.rows);
  if (tiling_.mode == TilingMode::split_d) {
    if (has_statistic_) summing_[access].launch(arguments, blocks, threads_, context.stream);
    if (writes_whole_rows_) blocks = arguments.rows;
  }
  writing_[access].launch(arguments, blocks, threads_, context.stream);
}

std::size_t RowLaunch::workspace_size() const {
  if (bands_) return bands_->workspace_size();
  return has_statistic_ ? tiling_.rows * arguments_.parts * sizeof(Moments<double>) : 0;
}

}  // namespace normfuse::cuda
