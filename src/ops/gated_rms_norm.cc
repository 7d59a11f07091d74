#include "ops/common.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_gated_rms_norm() {
  return on_rows(
      Prototype("GatedRmsNorm", "RMSNorm with an activated gate, applied after it or before.")
          .devices({DeviceKind::cpu, DeviceKind::cuda})
          .gradient("GatedRmsNormGrad")
          .input(activation("x", "The rows.").in_rows("axes"))
          .input(like("x", "gate", "What is activated.").dtypes(float_types()))
          .input(gamma_of("x").optional())
          .output(in_named_dtype(result({"x", "gate"}, "y", "The result.")))
          .output(rstd_of("x").optional())
          .attribute(epsilon_attribute(GatedRmsNormOptions().epsilon))
          .attribute(order_attribute())
          .attribute(activation_attribute())
          .attribute(rounding_attribute())
          .attribute(axes_attribute())
          .attribute(dtype_attribute()),
      cpu::kGatedRmsNorm);
}

}  // namespace normfuse
