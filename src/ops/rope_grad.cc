#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/rope_ports.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_rope_grad() {
  return on_rows(with_angles(Prototype("RopeGrad", "The gradient of Rope.")
                                 .devices({DeviceKind::cpu, DeviceKind::cuda})
                                 .input(heads("dy", "The gradient of the result."))
                                 .output(result({"dy"}, "dx", "The gradient of x.")),
                             "dy"),
                 cpu::kRopeGrad, {{"dy", "x"}});
}

}  // namespace normfuse
