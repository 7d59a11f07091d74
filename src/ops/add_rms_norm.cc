#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_add_rms_norm() {
  return on_rows(Prototype("AddRmsNorm", "Residual add and RMSNorm in one pass.")
                     .gradient("RmsNormGrad")
                     .devices({DeviceKind::cpu, DeviceKind::cuda})
                     .input(activation("x1", "The first addend.").in_rows("axes"))
                     .input(second_addend())
                     .input(gamma_of("x1").dtypes_on(kAllProducts, {}))
                     .output(in_named_dtype(of_sum("y", "The result.")))
                     .output(rstd_of("x1").optional())
                     .output(of_sum("x", "The sum, x1 + x2.").optional())
                     .attribute(epsilon_attribute(AddRmsNormOptions().epsilon))
                     .attribute(rounding_attribute())
                     .attribute(gamma_offset_attribute())
                     .attribute(axes_attribute())
                     .attribute(dtype_attribute()),
                 cpu::kRmsNorm);
}

}  // namespace normfuse
