#include "ops/common.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"
#include "prototype/rules.h"

namespace normfuse {

Prototype declare_add_layer_norm() {
  // Unlike the RMS norms, it mixes dtypes on Ascend too.
  const auto mixing = [](Port port) { return port.dtypes_on(kAllProducts, float_types()); };
  const auto widening = [](Port port) { return port.dtypes_on(kAllProducts, {DType::float32}); };
  return on_rows(Prototype("AddLayerNorm", "Residual add and LayerNorm in one pass.")
                     .gradient("LayerNormGrad")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(activation("x1", "The first addend.").in_rows("axes"))
                     .input(mixing(second_addend()))
                     .input(mixing(gamma_of("x1")))
                     .input(mixing(beta_of("x1")))
                     .input(PortRules::row_or_whole_of(
                         "x1", mixing(weights("x1", "bias", "A third addend.")).optional()))
                     .output(widening(in_named_dtype(of_sum("y", "The result."))))
                     .output(mean_of("x1").optional())
                     .output(rstd_of("x1").optional())
                     .output(widening(of_sum("x", "The sum, (x1 + x2) + bias.")).optional())
                     .attribute(epsilon_attribute(AddLayerNormOptions().epsilon))
                     .attribute(rounding_attribute({Rounding::unfused, Rounding::once}))
                     .attribute(gamma_offset_attribute())
                     .attribute(axes_attribute())
                     .attribute(dtype_attribute()),
                 cpu::kLayerNorm);
}

}  // namespace normfuse
