#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_add_rms_norm(const Signature& call, const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kX1, kX2, kGamma}, {kY, kRstd, kX}};
  return plan_norm({call, kRoles, rms_math(call)}, options);
}

}  // namespace

Prototype declare_add_rms_norm() {
  return Prototype("AddRmsNorm", "Residual add and RMSNorm in one pass.")
      .planner(plan_add_rms_norm)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(activation("x1", "The first addend."))
      .input(like("x1", "x2", "The second addend."))
      .input(gamma_of("x1").dtypes_on(kAllProducts, {}))
      .output(result({"x1", "x2"}, "y", "The result."))
      .output(rstd_of("x1").optional())
      .output(result({"x1", "x2"}, "x", "The sum, x1 + x2.").optional())
      .attribute(epsilon_attribute(AddRmsNormOptions().epsilon))
      .attribute(rounding_attribute())
      .attribute(gamma_offset_attribute());
}

}  // namespace normfuse
