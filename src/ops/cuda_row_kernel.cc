#include "ops/cuda_row_kernel.h"

#include "ops/row_schedule.h"
#include "support/fail.h"

namespace normfuse {
namespace {

const formulas::OperandTable& served_on_gpu(const RowCall& call) {
  const formulas::OperandTable& operands = call.operands();
  const formulas::Form& form = call.formula().on_gpu;
  bool is_served = form.admits(operands);
  for (formulas::Operand i = 0; i < operands.rstd; ++i) {
    is_served &= !operands.has(i) || form.extents[i] != formulas::Extent::weights ||
                 count_elements(operands.descs[i]->shape) == operands.cols;
  }
  if (!is_served) {
    call.signature().refuse(
        ErrorCode::unsupported,
        "on a GPU the addends and the result must have one dtype, the weights that one or float32 "
        "and just one row, and LayerNorm no gamma_offset");
  }
  return operands;
}

}  // namespace

CudaRowKernel::CudaRowKernel(const RowCall& call, const PlanOptions& options)
    : call_(call), launch_(call.signature().op(), call.formula().name, served_on_gpu(call)) {
  const Tiling& chosen = launch_.tiling();
  if (options.mode && options.mode != chosen.mode) {
    call.signature().refuse(
        ErrorCode::unsupported,
        concat("the tiling mode is ", *options.mode, ", but on a GPU rows of ", chosen.cols,
               " take ", chosen.mode, ", since another would change their bits"));
  }
}

CudaRowKernel CudaRowKernel::for_view(const TensorDesc& x) const {
  CudaRowKernel kernel = *this;
  kernel.launch_.lay_out(formulas::kX, x);
  return kernel;
}

void CudaRowKernel::run_part(BatchPart part, InputData inputs, OutputData outputs,
                             const Context& context) const {
  launch_.run(part, call_.addresses(inputs, outputs), context);
}

Tiling CudaRowKernel::tiling() const {
  Tiling tiling = launch_.tiling();
  tiling.key = tiling_key(call_.operands().dtype, tiling.mode);
  return tiling;
}

}  // namespace normfuse
