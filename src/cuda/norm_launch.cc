#include "cuda/norm_launch.h"

#include <algorithm>
#include <bit>

#include "core/layout.h"

namespace normfuse::cuda {
namespace {

constexpr int kMergeThreads = 128;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

bool is_statistic(int operand) { return operand == kRstd || operand == kMean; }

void set_bit(std::uint32_t& bits, int index, bool value) {
  bits = (bits & ~(1U << index)) | static_cast<std::uint32_t>(value) << index;
}

}  // namespace

NormLaunch::NormLaunch(std::string_view op, const NormSettings& settings, const Descs& descs,
                       std::size_t row_axes)
    : row_axes_(row_axes) {
  const TensorDesc& x = *descs[kX1];
  const std::size_t leading = x.shape.size() - row_axes;
  arguments_.rows = tiling_.rows = count_elements(x.shape, 0, leading);
  arguments_.cols = tiling_.cols = count_elements(x.shape, leading, x.shape.size());
  arguments_.inverse_cols = static_cast<float>(1 / static_cast<double>(tiling_.cols));
  arguments_.rounding = settings.rounding;
  arguments_.epsilon = settings.epsilon;
  // Adding -0 changes nothing, not even a weight of -0.
  arguments_.gamma_offset = settings.gamma_offset != 0 ? settings.gamma_offset : -0.0F;
  const auto is_like_x = [&](NormOperand weights) {
    return descs[weights] != nullptr && descs[weights]->dtype == x.dtype;
  };
  has_plain_weights_ =
      is_like_x(kGamma) && (!settings.centred || is_like_x(kBeta)) && descs[kBias] == nullptr;
  choose_shape();
  for (int operand = 0; operand < kNormOperands; ++operand) {
    if (descs[operand] != nullptr) lay_out(static_cast<NormOperand>(operand), *descs[operand]);
  }

  const bool splits = tiling_.mode == TilingMode::split_d;
  for (std::size_t layout = 0; layout < first_.size(); ++layout) {
    const auto load = [&](NormStage stage) {
      const NormVariant variant{stage, x.dtype, settings.centred, descs[kX2] != nullptr,
                                static_cast<NormLayout>(layout)};
      return LoadedKernel(op, x.device.index, find_norm_kernel(variant));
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
    blocks_ = divide_up(tiling_.rows, threads_ >> arguments_.log2_lanes);
  } else if (needed <= kMostRowThreads) {
    tiling_.mode = TilingMode::normal;
    tiling_.reason = "a row fits in a block's registers";
    threads_ = static_cast<int>(divide_up(needed, kWarp) * kWarp);
    blocks_ = tiling_.rows;
  } else {
    tiling_.mode = TilingMode::split_d;
    tiling_.reason = "a row is too wide for a block's registers";
    threads_ = kSplitThreads;
    // No more parts than a block has threads to add them up.
    const std::int64_t tiles_per_part = divide_up(divide_up(needed, threads_), threads_);
    arguments_.part_cols = tiles_per_part * threads_ * kColsPerThread;
    arguments_.parts = static_cast<int>(divide_up(tiling_.cols, arguments_.part_cols));
    blocks_ = tiling_.rows * arguments_.parts;
  }
}

void NormLaunch::lay_out(NormOperand operand, const TensorDesc& desc) {
  const Walk walk = walk_of(desc, row_axes_);
  if (operand < kGamma) arguments_.walks[operand] = walk;
  arguments_.tensors[operand].row_stride = walk.axes[0].stride_bytes;
  set_bit(arguments_.uneven, operand, walk.rank > 1);
  set_bit(arguments_.in_float32, operand, desc.dtype == DType::float32);
  const bool is_whole_packs = tiling_.cols * element_size(desc) % kPackBytes == 0;
  set_bit(ragged_, operand, !is_statistic(operand) && !(is_whole_packs && walk.keeps_alignment()));
}

NormLayout NormLaunch::layout_at(const Addresses& addresses) const {
  std::uintptr_t low_bits = 0;
  for (int operand = 0; operand < kNormOperands; ++operand) {
    if (!is_statistic(operand)) low_bits |= reinterpret_cast<std::uintptr_t>(addresses[operand]);
  }
  if (ragged_ != 0 || low_bits % kPackBytes != 0) return NormLayout::any;
  const bool is_plain = has_plain_weights_ && (arguments_.uneven & ~(1U << kX1)) == 0;
  return is_plain ? NormLayout::plain : NormLayout::packed;
}

void NormLaunch::run(const Addresses& addresses, const Context& context) const {
  NormArguments arguments = arguments_;
  for (int operand = 0; operand < kNormOperands; ++operand)
    arguments.tensors[operand].data = addresses[operand];
  arguments.moments = reinterpret_cast<Moments<double>*>(context.workspace.data());
  const auto layout = static_cast<std::size_t>(layout_at(addresses));
  first_[layout].launch(arguments, blocks_, threads_, context.stream);
  if (tiling_.mode == TilingMode::split_d)
    second_[layout].launch(arguments, blocks_, threads_, context.stream);
}

std::size_t NormLaunch::workspace_size() const {
  return static_cast<std::size_t>(tiling_.rows * arguments_.parts) * sizeof(Moments<double>);
}

}  // namespace normfuse::cuda
