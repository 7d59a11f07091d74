#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_gated_activation() {
  return on_rows(Prototype("GatedActivation", "An activated gate times another projection.")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .gradient("GatedActivationGrad")
                     .input(elements("gate", "What is activated."))
                     .input(like("gate", "up", "What that is multiplied by."))
                     .output(result({"gate", "up"}, "y", "The result."))
                     .attribute(activation_attribute())
                     .attribute(rounding_attribute({Rounding::unfused, Rounding::once})),
                 cpu::kGatedActivation, {{"gate", "x"}});
}

}  // namespace normfuse
