#include "ops/common.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_gated_rms_norm() {
  using enum Activation;
  return on_rows(
      Prototype("GatedRmsNorm", "RMSNorm with an activated gate, applied after it or before.")
          .input(activation("x", "The rows.").in_rows("axes"))
          .input(like("x", "gate", "What is activated.").dtypes(float_types()))
          .input(PortRules::broadcasting(gamma_of("x").optional()))
          .output(result({"x", "gate"}, "y", "The result.")
                      .dtypes(float_types())
                      .dtype_named_by("dtype"))
          .output(rstd_of("x").optional())
          .attribute(epsilon_attribute(1e-6))
          .attribute(choice_attribute<GateOrder>("order", "Whether the gate comes after the norm.",
                                                 {GateOrder::after, GateOrder::before})
                         .default_to(GateOrder::after))
          .attribute(choice_attribute<Activation>("activation", "What is done to the gate.",
                                                  {silu, sigmoid, gelu, gelu_tanh})
                         .default_to(silu))
          .attribute(rounding_attribute())
          .attribute(axes_attribute())
          .attribute(dtype_attribute()),
      cpu::kGatedRmsNorm);
}

}  // namespace normfuse
