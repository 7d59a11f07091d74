#pragma once

#include "cuda/norm_launch.h"
#include "ops/norm_call.h"

namespace normfuse {

/// Any forward norm whose rows are dense, on a GPU.
class CudaNormKernel final : public Kernel {
 public:
  CudaNormKernel(const NormCall& call, const PlanOptions& options);

  /// The same kernel for an x that has other strides between its rows.
  CudaNormKernel for_view(const TensorDesc& x) const;

  void run(InputData inputs, OutputData outputs, const Context& context) const override;
  Tiling tiling() const override;
  std::size_t workspace_size() const override { return launch_.workspace_size(); }

 private:
  NormCall call_;
  cuda::NormLaunch launch_;
};

}  // namespace normfuse
