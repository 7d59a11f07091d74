#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"
#include "prototype/rules.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_add_layer_norm(const Signature& call,
                                                  const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kX1, kX2, kGamma, kBeta, kBias}, {kY, kMean, kRstd, kX}};
  const cpu::NormMath math{
      .centred = true, .rounding = rounding_of(call), .epsilon = call.attribute<float>("epsilon")};
  return plan_norm({call, kRoles, math}, options);
}

}  // namespace

Prototype declare_add_layer_norm() {
  return Prototype("AddLayerNorm", "Residual add and LayerNorm in one pass.")
      .planner(plan_add_layer_norm)
      .devices({DeviceKind::cpu, DeviceKind::cuda})
      .input(activation("x1", "The first addend."))
      .input(like("x1", "x2", "The second addend."))
      .input(gamma_of("x1"))
      .input(beta_of("x1"))
      .input(PortRules::row_or_whole_of("x1", weights("x1", "bias", "A third addend.").optional()))
      .output(result({"x1", "x2"}, "y", "The result."))
      .output(mean_of("x1").optional())
      .output(rstd_of("x1").optional())
      .output(result({"x1", "x2"}, "x", "The sum, (x1 + x2) + bias.").optional())
      .attribute(epsilon_attribute(AddLayerNormOptions().epsilon))
      .attribute(rounding_attribute({Rounding::unfused, Rounding::once}));
}

}  // namespace normfuse
