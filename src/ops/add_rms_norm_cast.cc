#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "ops/row_kernel.h"

namespace normfuse {

Prototype declare_add_rms_norm_cast() {
  return on_rows(
      Prototype("AddRmsNormCast", "Residual add, RMSNorm and cast in one pass.")
          .gradient("RmsNormGrad")
          .devices({DeviceKind::cpu, DeviceKind::cuda})
          .input(activation("x1", "The first addend.")
                     .dtypes({DType::float16, DType::bfloat16})
                     .dtypes_on({Product::kirinx90, Product::kirin9030}, {DType::float16}))
          .input(like("x1", "x2", "The second addend."))
          .input(weights("x1", "gamma", "The weights. Their axes are the ones normalised.")
                     .dtypes({DType::float32})
                     .dtypes_on(kAllProducts, {}))
          .output(Port("y1", "The result in float32.")
                      .dtypes({DType::float32})
                      .shape_of("x1")
                      .dense_rows()
                      .optional())
          .output(result({"x1", "x2"}, "y2", "The result.").optional())
          .output(rstd_of("x1").optional())
          .output(result({"x1", "x2"}, "x", "The sum, x1 + x2.").optional())
          .attribute(epsilon_attribute(AddRmsNormOptions().epsilon))
          .attribute(rounding_attribute())
          .attribute(gamma_offset_attribute()),
      cpu::kRmsNorm, {{"y2", "y"}});
}

}  // namespace normfuse
