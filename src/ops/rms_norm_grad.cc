#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_rms_norm_grad(const Signature& call,
                                                 const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kDy, kX1, kRstd, kGamma, kDResidual}, {kDx, kDGammaSums}};
  const cpu::NormMath math{.backward = true, .gamma_offset = call.attribute<float>("gamma_offset")};
  return plan_norm_grad({call, kRoles, math}, options);
}

}  // namespace

Prototype declare_rms_norm_grad() {
  return Prototype("RmsNormGrad", "The gradients of RmsNorm and of the norms that add.")
      .planner(plan_rms_norm_grad)
      .input(output_gradient())
      .input(saved_input())
      .input(rstd_of("x").any_strides())
      .input(gamma_of("x").optional())
      .input(residual_gradient())
      .output(input_gradient())
      .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
      .attribute(gamma_offset_attribute())
      .attribute(axes_attribute())
      .check([](const Signature& call) { check_gamma_offset(call, call.inputs()[3]); });
}

}  // namespace normfuse
