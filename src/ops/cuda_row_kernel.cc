#include "ops/cuda_row_kernel.h"

#include "ops/row_schedule.h"
#include "support/fail.h"

namespace normfuse {

CudaRowKernel::CudaRowKernel(const RowCall& call, const PlanOptions& options)
    : call_(call), launch_(call.signature().op(), call.formula(), call.operands()) {
  const Tiling& chosen = launch_.tiling();
  if (options.mode && options.mode != chosen.mode) {
    call.signature().refuse(
        ErrorCode::unsupported,
        concat("the tiling mode is ", *options.mode, ", but on a GPU rows of ", chosen.cols,
               " take ", chosen.mode, ", since another would change their bits"));
  }
  if (call.operands().quantises && call.operands().rows > 0) calibration_.emplace(call, options);
}

CudaRowKernel CudaRowKernel::for_view(const TensorDesc& x) const {
  CudaRowKernel kernel = *this;
  kernel.launch_.lay_out(formulas::kX, x);
  return kernel;
}

void CudaRowKernel::run_part(BatchPart part, InputData inputs, OutputData outputs,
                             const Context& context) const {
  std::byte* room = context.workspace.data() + launch_.workspace_size();
  launch_.run(part, call_.addresses(inputs, outputs),
              calibration_ ? calibration_->read(inputs, room, context) : formulas::Calibration(),
              context);
}

std::size_t CudaRowKernel::workspace_size() const {
  return launch_.workspace_size() + (calibration_ ? calibration_->room_size() : 0);
}

Tiling CudaRowKernel::tiling() const {
  Tiling tiling = launch_.tiling();
  tiling.key = tiling_key(call_.operands().dtype, tiling.mode);
  return tiling;
}

}  // namespace normfuse
