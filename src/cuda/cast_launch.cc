#include "cuda/cast_launch.h"

#include <cstdint>

#include "core/layout.h"

namespace normfuse::cuda {
namespace {

bool comes_in_packs(const Walk& walk, std::int64_t element_bytes) {
  return walk.axes[0].stride_bytes == element_bytes &&
         (walk.rank == 1 || (walk.axes[0].length % kCastPack == 0 && walk.keeps_alignment(1)));
}

}  // namespace

CastLaunch::CastLaunch(std::string_view op, const TensorDesc& from, DType to,
                       const CastOptions& options)
    : arguments_{0,
                 count_elements(from.shape),
                 nullptr,
                 nullptr,
                 options.mode == CastMode::none ? CastMode::rint : options.mode,
                 options.saturate,
                 walk_of(from)},
      may_pack_(comes_in_packs(arguments_.walk, element_size(from))) {
  const std::size_t leading = from.shape.empty() ? 0 : from.shape.size() - 1;
  tiling_ = {.rows = count_elements(from.shape, 0, leading),
             .cols = count_elements(from.shape, leading, from.shape.size()),
             .reason = "the operator has no other",
             .target = "cuda"};
  for (const bool packed : {false, true})
    kernels_[packed] = {op, from.device.index, find_cast_kernel({from.dtype, to, packed})};
}

void CastLaunch::run_part(BatchPart part, InputData inputs, OutputData outputs,
                          const Context& context) const {
  CastArguments arguments = arguments_;
  arguments.count = part.of(arguments.count);
  arguments.from = static_cast<const std::byte*>(inputs[0]);
  arguments.to = static_cast<std::byte*>(outputs[0]);
  const auto low_bits = reinterpret_cast<std::uintptr_t>(arguments.from) |
                        reinterpret_cast<std::uintptr_t>(arguments.to);
  constexpr std::int64_t kPerBlock = kCastThreads * kCastPacksPerThread * kCastPack;
  kernels_[may_pack_ && low_bits % kPackBytes == 0].launch(
      arguments, (arguments.count + kPerBlock - 1) / kPerBlock, kCastThreads, context.stream);
}

}  // namespace normfuse::cuda
