#include "cuda/band_launch.h"

#include <algorithm>

namespace normfuse::cuda {
namespace {

constexpr std::int64_t kBandPack = 8;
// Enough to fill a large GPU. More bands would only add sums to be written and read again.
constexpr std::int64_t kWantedThreads = 1 << 17;
constexpr std::int64_t kMostBands = 1024;

}  // namespace

BandLaunch::BandLaunch(std::string_view op, std::string_view formula,
                       const formulas::OperandTable& operands)
    : summed_(operands.outputs(formulas::Extent::summed)),
      planned_rows_(operands.rows_per_weight_row()),
      pitch_(divide_up(operands.cols, kBandPack) * kBandPack),
      most_bands_(std::clamp<std::int64_t>(kWantedThreads * kBandPack / std::max(pitch_, kBandPack),
                                           1, kMostBands)),
      bytes_each_(operands.weight_rows *
                  std::min(most_bands_, divide_up(planned_rows_, Bands::kBlockRows)) * pitch_ *
                  sizeof(float)) {
  const int device = operands.descs[operands.lead]->device.index;
  sum_ = {op, device, find_gradient_kernel({RowStage::sum_bands, formula, operands, {}})};
  total_ = {op, device, find_gradient_kernel({RowStage::total_bands, formula, operands, {}})};
}

Bands BandLaunch::bands_for(std::int64_t weight_rows, std::int64_t rows) const {
  const std::int64_t blocks_each = divide_up(divide_up(rows, Bands::kBlockRows), most_bands_);
  const std::int64_t rows_each = std::max<std::int64_t>(blocks_each, 1) * Bands::kBlockRows;
  return {weight_rows, rows, planned_rows_, rows_each, divide_up(rows, rows_each)};
}

void BandLaunch::run(RowArguments arguments, const Context& context) const {
  const Bands& bands = arguments.bands;
  std::byte* start = context.workspace.data();
  start += (0 - reinterpret_cast<std::uintptr_t>(start)) % kPackBytes;
  const auto outputs = arguments.tensors;
  for (std::size_t i = 0; i < summed_.size(); ++i)
    arguments.tensors[summed_[i]].data = start + i * bytes_each_;
  const std::int64_t threads = bands.weight_rows * bands.count * (pitch_ / kBandPack);
  sum_.launch(arguments, divide_up(threads, kBandThreads), kBandThreads, context.stream);
  for (const Operand output : summed_) {
    TotalArguments total{0,
                         arguments.cols,
                         pitch_,
                         bands.count,
                         reinterpret_cast<const float*>(arguments.tensors[output].data),
                         reinterpret_cast<float*>(outputs[output].data)};
    total_.launch(total, bands.weight_rows * divide_up(arguments.cols, kWarp), kTotalThreads,
                  context.stream);
  }
}

}  // namespace normfuse::cuda
