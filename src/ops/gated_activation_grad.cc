#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_gated_activation_grad() {
  const std::vector<std::string> inputs{"gate", "dy", "up"};
  return on_rows(Prototype("GatedActivationGrad", "The gradients of GatedActivation.")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(like("gate", "dy", "The gradient of the result."))
                     .input(elements("gate", "The forward call's."))
                     .input(like("gate", "up", "The forward call's."))
                     .output(result(inputs, "dgate", "The gradient of gate.").optional())
                     .output(result(inputs, "dup", "The gradient of up.").optional())
                     .attribute(activation_attribute()),
                 cpu::kGatedActivationGrad, {{"gate", "x"}});
}

}  // namespace normfuse
