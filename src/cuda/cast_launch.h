// A cast, or the copy of a strided tensor, on the host's side.
#pragma once

#include <array>
#include <string_view>

#include "core/batch_kernel.h"
#include "cuda/kernels.h"

namespace normfuse::cuda {

class CastLaunch final : public BatchKernel {
 public:
  /// The dtypes are as CastVariant says. The result is row-major.
  CastLaunch(std::string_view op, const TensorDesc& from, DType to,
             const CastOptions& options = {});

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override;
  Tiling tiling() const override { return tiling_; }

 private:
  CastArguments arguments_;
  Tiling tiling_;
  bool may_pack_;
  /// By whether they are packed, which the addresses decide.
  std::array<LoadedKernel, 2> kernels_;
};

}  // namespace normfuse::cuda
