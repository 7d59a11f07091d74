#include "cuda/norm_launch.h"

#include <algorithm>
#include <bit>

#include "core/layout.h"

namespace normfuse::cuda {
namespace {

constexpr int kMergeThreads = 128;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

void set_bit(std::uint32_t& bits, Operand index, bool value) {
  bits = (bits & ~(1U << index)) | static_cast<std::uint32_t>(value) << index;
}

}  // namespace

NormLaunch::NormLaunch(std::string_view op, std::string_view formula,
                       const formulas::OperandTable& operands)
    : row_axes_(operands.row_axes), lead_(first_input(operands.source)), in_packs_(operands.rstd) {
  arguments_.rows = tiling_.rows = operands.rows;
  arguments_.cols = tiling_.cols = operands.cols;
  arguments_.inverse_cols = static_cast<float>(1 / static_cast<double>(tiling_.cols));
  arguments_.settings = operands.settings;
  arguments_.dtypes = operands.dtypes;
  choose_shape();
  for (Operand operand = 0; operand < operands.size(); ++operand) {
    if (operands.has(operand)) lay_out(operand, *operands.descs[operand]);
  }

  const bool splits = tiling_.mode == TilingMode::split_d;
  for (std::size_t layout = 0; layout < first_.size(); ++layout) {
    const auto load = [&](NormStage stage) {
      const NormVariant variant{stage, formula, operands, static_cast<NormLayout>(layout)};
      return LoadedKernel(op, operands.descs[operands.lead]->device.index,
                          find_norm_kernel(variant));
    };
    first_[layout] = load(splits ? NormStage::sum_parts : NormStage::whole_rows);
    if (splits) second_[layout] = load(NormStage::write_parts);
  }
}

void NormLaunch::choose_shape() {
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

std::int64_t NormLaunch::blocks_for(std::int64_t rows) const {
  if (tiling_.mode == TilingMode::merge_n)
    return divide_up(rows, threads_ >> arguments_.log2_lanes);
  return tiling_.mode == TilingMode::split_d ? rows * arguments_.parts : rows;
}

void NormLaunch::lay_out(Operand operand, const TensorDesc& desc) {
  const Walk walk = walk_of(desc, row_axes_);
  arguments_.walks[operand] = walk;
  arguments_.tensors[operand].row_stride = walk.axes[0].stride_bytes;
  set_bit(arguments_.uneven, operand, walk.rank > 1);
  const bool is_whole_packs = tiling_.cols * element_size(desc) % kPackBytes == 0;
  set_bit(ragged_, operand, operand < in_packs_ && !(is_whole_packs && walk.keeps_alignment()));
}

NormLayout NormLaunch::layout_at(const Addresses& addresses) const {
  std::uintptr_t low_bits = 0;
  for (Operand operand = 0; operand < in_packs_; ++operand)
    low_bits |= reinterpret_cast<std::uintptr_t>(addresses[operand]);
  if (ragged_ != 0 || low_bits % kPackBytes != 0) return NormLayout::any;
  return (arguments_.uneven & ~(1U << lead_)) == 0 ? NormLayout::plain : NormLayout::packed;
}

void NormLaunch::run(BatchPart part, const Addresses& addresses, const Context& context) const {
  NormArguments arguments = arguments_;
  arguments.rows = part.of(arguments.rows);
  const std::int64_t blocks = blocks_for(arguments.rows);
  for (Operand operand = 0; operand < kMostOperands; ++operand)
    arguments.tensors[operand].data = addresses[operand];
  arguments.moments = reinterpret_cast<Moments<double>*>(context.workspace.data());
  const auto layout = static_cast<std::size_t>(layout_at(addresses));
  first_[layout].launch(arguments, blocks, threads_, context.stream);
  if (tiling_.mode == TilingMode::split_d)
    second_[layout].launch(arguments, blocks, threads_, context.stream);
}

std::size_t NormLaunch::workspace_size() const {
  return static_cast<std::size_t>(tiling_.rows * arguments_.parts) * sizeof(Moments<double>);
}

}  // namespace normfuse::cuda
