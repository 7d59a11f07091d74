#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"
#include "prototype/rules.h"

namespace normfuse {

Prototype declare_add_layer_norm() {
  return on_rows(Prototype("AddLayerNorm", "Residual add and LayerNorm in one pass.")
                     .gradient("LayerNormGrad")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(activation("x1", "The first addend.").in_rows("axes"))
                     .input(second_addend())
                     .input(gamma_of("x1"))
                     .input(beta_of("x1"))
                     .input(PortRules::row_or_whole_of(
                         "x1", weights("x1", "bias", "A third addend.").optional()))
                     .output(in_named_dtype(of_sum("y", "The result.")))
                     .output(mean_of("x1").optional())
                     .output(rstd_of("x1").optional())
                     .output(of_sum("x", "The sum, (x1 + x2) + bias.").optional())
                     .attribute(epsilon_attribute(AddLayerNormOptions().epsilon))
                     .attribute(rounding_attribute({Rounding::unfused, Rounding::once}))
                     .attribute(gamma_offset_attribute())
                     .attribute(axes_attribute())
                     .attribute(dtype_attribute()),
                 cpu::kLayerNorm);
}

}  // namespace normfuse
