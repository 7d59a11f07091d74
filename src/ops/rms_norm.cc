#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_rms_norm() {
  return on_rows(Prototype("RmsNorm", "Divides each row by its root mean square.")
                     .gradient("RmsNormGrad")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(activation("x", "The rows.").in_rows("axes"))
                     .input(gamma_of("x").optional())
                     .output(in_named_dtype(result({"x"}, "y", "The result.")))
                     .output(rstd_of("x").optional())
                     .attribute(epsilon_attribute(RmsNormOptions().epsilon))
                     .attribute(rounding_attribute())
                     .attribute(gamma_offset_attribute())
                     .attribute(axes_attribute())
                     .attribute(dtype_attribute())
                     .check(check_gamma_offset),
                 cpu::kRmsNorm);
}

}  // namespace normfuse
