#include "ops/cuda_norm_kernel.h"

#include "support/fail.h"

namespace normfuse {
namespace {

// From the CPU's order to CUDA's. A GPU keeps the sum in registers, so it borrows no memory for it.
template <class T>
std::array<T, cuda::kNormOperands> reorder(const std::array<T, cpu::kOperands>& of, bool keeps_x) {
  using enum cpu::Operand;
  return {of[kX1],   of[kX2],     keeps_x ? of[kX] : nullptr,
          of[kY],    of[kYFloat], of[kRstd],
          of[kBias], of[kMean],   of[kGamma],
          of[kBeta]};
}

}  // namespace

CudaNormKernel::CudaNormKernel(const NormCall& call, const PlanOptions& options)
    : call_(call),
      launch_(call.signature().op(),
              {call.math().centred, call.math().rounding, call.math().epsilon,
               call.math().gamma_offset},
              reorder(call.descs(), call.math().keeps_x), *call.signature().row_axes()) {
  const Tiling& chosen = launch_.tiling();
  if (options.mode && options.mode != chosen.mode) {
    call.signature().refuse(
        ErrorCode::unsupported,
        concat("the tiling mode is ", *options.mode, ", but on a GPU rows of ", chosen.cols,
               " take ", chosen.mode, ", since another would change their bits"));
  }
}

CudaNormKernel CudaNormKernel::for_view(const TensorDesc& x) const {
  CudaNormKernel kernel = *this;
  kernel.launch_.lay_out(cuda::kX1, x);
  return kernel;
}

void CudaNormKernel::run(InputData inputs, OutputData outputs, const Context& context) const {
  launch_.run(reorder(call_.addresses(inputs, outputs), call_.math().keeps_x), context);
}

Tiling CudaNormKernel::tiling() const {
  Tiling tiling = launch_.tiling();
  tiling.key = tiling_key(call_.math().dtype(), tiling.mode);
  return tiling;
}

}  // namespace normfuse
