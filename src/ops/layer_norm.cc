#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_layer_norm(const Signature& call, const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kX1, kGamma, kBeta}, {kY, kMean, kRstd}};
  const cpu::NormMath math{.centred = true, .epsilon = call.attribute<float>("epsilon")};
  return plan_norm({call, kRoles, math}, options);
}

}  // namespace

Prototype declare_layer_norm() {
  return Prototype("LayerNorm", "Centres each row and divides it by its deviation.")
      .planner(plan_layer_norm)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(activation("x", "The rows.").in_rows("axes"))
      .input(gamma_of("x").optional())
      .input(beta_of("x").optional())
      .output(result({"x"}, "y", "The result."))
      .output(mean_of("x").optional())
      .output(rstd_of("x").optional())
      .attribute(epsilon_attribute(LayerNormOptions().epsilon))
      .attribute(axes_attribute());
}

}  // namespace normfuse
