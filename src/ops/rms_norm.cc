#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_rms_norm(const Signature& call, const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kX1, kGamma}, {kY, kRstd}};
  return plan_norm({call, kRoles, rms_math(call)}, options);
}

}  // namespace

Prototype declare_rms_norm() {
  return Prototype("RmsNorm", "Divides each row by its root mean square.")
      .planner(plan_rms_norm)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(activation("x", "The rows.").in_rows("axes"))
      .input(gamma_of("x").optional())
      .output(result({"x"}, "y", "The result."))
      .output(rstd_of("x").optional())
      .attribute(epsilon_attribute(RmsNormOptions().epsilon))
      .attribute(rounding_attribute())
      .attribute(gamma_offset_attribute())
      .attribute(axes_attribute())
      .check([](const Signature& call) { check_gamma_offset(call, call.inputs()[1]); });
}

}  // namespace normfuse
