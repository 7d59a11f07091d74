#include "ops/common.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/rope_ports.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_rms_norm_rope() {
  const Prototype norm =
      Prototype("RmsNormRope", "RMSNorm of each head, and then rotary position embedding.")
          .devices({DeviceKind::cpu, DeviceKind::cuda})
          .input(heads("x", "The queries or keys, with a head on the last axis.").in_rows())
          .input(weights("x", "gamma", "The weights.").rank(1, 1).dense_rows().optional())
          .output(result({"x"}, "y", "The result."))
          .output(rstd_of("x").optional())
          .attribute(epsilon_attribute(RmsNormRopeOptions().epsilon))
          .attribute(rounding_attribute())
          .attribute(gamma_offset_attribute())
          .attribute(choice_attribute<Rounding>("rope_rounding", "The rotation's rounding.",
                                                {Rounding::unfused, Rounding::once})
                         .default_to(Rounding::unfused))
          .check(check_gamma_offset);
  return on_rows(with_angles(norm, "x"), cpu::kRmsNormRope);
}

}  // namespace normfuse
