#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan_layer_norm_grad(const Signature& call,
                                                   const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kDy, kX1, kMean, kRstd, kGamma, kDResidual},
                                    {kDx, kDGammaSums, kDBetaSums}};
  return plan_norm_grad({call, kRoles, {.centred = true, .backward = true}}, options);
}

}  // namespace

Prototype declare_layer_norm_grad() {
  return Prototype("LayerNormGrad", "The gradients of LayerNorm and AddLayerNorm.")
      .planner(plan_layer_norm_grad)
      .input(output_gradient())
      .input(saved_input())
      .input(mean_of("x").any_strides())
      .input(rstd_of("x").any_strides())
      .input(gamma_of("x").optional())
      .input(residual_gradient())
      .output(input_gradient())
      .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
      .output(weight_gradient("x", "dbeta", "The gradient of beta."))
      .attribute(axes_attribute());
}

}  // namespace normfuse
