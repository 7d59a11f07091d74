#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_layer_norm() {
  return on_rows(Prototype("LayerNorm", "Centres each row and divides it by its deviation.")
                     .gradient("LayerNormGrad")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(activation("x", "The rows.").in_rows("axes"))
                     .input(gamma_of("x").optional())
                     .input(beta_of("x").optional())
                     .output(in_named_dtype(result({"x"}, "y", "The result.")))
                     .output(mean_of("x").optional())
                     .output(rstd_of("x").optional())
                     .attribute(epsilon_attribute(LayerNormOptions().epsilon))
                     .attribute(axes_attribute())
                     .attribute(gamma_offset_attribute())
                     .attribute(dtype_attribute())
                     .check(check_gamma_offset),
                 cpu::kLayerNorm);
}

}  // namespace normfuse
