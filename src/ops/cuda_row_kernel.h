#pragma once

#include "core/batch_kernel.h"
#include "cuda/norm_launch.h"
#include "ops/row_call.h"

namespace normfuse {

/// A formula on a GPU. The rows must be dense.
class CudaRowKernel final : public BatchKernel {
 public:
  CudaRowKernel(const RowCall& call, const PlanOptions& options);

  /// The same kernel for an x that has other strides between its rows.
  CudaRowKernel for_view(const TensorDesc& x) const;

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override;
  Tiling tiling() const override;
  std::size_t workspace_size() const override { return launch_.workspace_size(); }

 private:
  RowCall call_;
  cuda::NormLaunch launch_;
};

}  // namespace normfuse
