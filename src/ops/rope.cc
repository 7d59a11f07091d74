#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/rope_ports.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_rope() {
  return on_rows(
      with_angles(Prototype("Rope", "Rotary position embedding.")
                      .devices({DeviceKind::cpu, DeviceKind::cuda})
                      .gradient("RopeGrad")
                      .input(heads("x", "The queries or keys, with a head on the last axis."))
                      .output(result({"x"}, "y", "The result."))
                      .attribute(rounding_attribute({Rounding::unfused, Rounding::once})),
                  "x"),
      cpu::kRope);
}

}  // namespace normfuse
