#include "ops/common.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_gated_rms_norm_grad() {
  const std::vector<std::string> inputs{"dy", "x", "gate"};
  return on_rows(Prototype("GatedRmsNormGrad", "The gradients of GatedRmsNorm.")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(output_gradient())
                     .input(saved_input())
                     .input(like("x", "gate", "The forward call's.").dtypes(float_types()))
                     .input(rstd_of("x").any_strides())
                     .input(gamma_of("x").optional())
                     .output(input_gradient().may_overwrite(inputs))
                     .output(Port("dgate", "The gradient of gate.")
                                 .dtype_of("gate")
                                 .shape_of("x")
                                 .may_overwrite(inputs)
                                 .optional())
                     .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
                     .attribute(order_attribute())
                     .attribute(activation_attribute())
                     .attribute(axes_attribute()),
                 cpu::kGatedRmsNormGrad);
}

}  // namespace normfuse
