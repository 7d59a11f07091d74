#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_rms_norm_grad() {
  return on_rows(Prototype("RmsNormGrad", "The gradients of RmsNorm and of the norms that add.")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(output_gradient())
                     .input(saved_input())
                     .input(rstd_of("x").any_strides())
                     .input(gamma_of("x").optional())
                     .input(residual_gradient())
                     .output(input_gradient())
                     .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
                     .attribute(gamma_offset_attribute())
                     .attribute(axes_attribute())
                     .check(check_gamma_offset),
                 cpu::kRmsNormGrad);
}

}  // namespace normfuse
