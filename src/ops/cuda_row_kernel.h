#pragma once

#include <optional>

#include "core/batch_kernel.h"
#include "cuda/row_launch.h"
#include "ops/calibration.h"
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
  std::size_t workspace_size() const override;

 private:
  RowCall call_;
  cuda::RowLaunch launch_;
  std::optional<CalibrationReader> calibration_;
};

}  // namespace normfuse
