#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_layer_norm_grad() {
  return on_rows(
      Prototype("LayerNormGrad", "The gradients of LayerNorm and AddLayerNorm.")
          .devices({DeviceKind::cpu, DeviceKind::cuda})
          .input(output_gradient())
          .input(saved_input())
          .input(mean_of("x").any_strides())
          .input(rstd_of("x").any_strides())
          .input(gamma_of("x").optional())
          .input(residual_gradient())
          .output(input_gradient())
          .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
          .output(weight_gradient("x", "dbeta", "The gradient of a beta with gamma's shape."))
          .attribute(axes_attribute())
          .attribute(gamma_offset_attribute())
          .check(check_gamma_offset),
      cpu::kLayerNormGrad);
}

}  // namespace normfuse
