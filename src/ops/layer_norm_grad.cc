#include "ops/norm_call.h"
#include "ops/norm_ports.h"
#include "ops/operators.h"

namespace normfuse {
namespace {

using enum cpu::Operand;

std::unique_ptr<const Kernel> plan(const Signature& call, const PlanOptions& options) {
  static constexpr NormRoles kRoles{{kDy, kX1, kMean, kRstd, kGamma, kDResidual},
                                    {kDx, kDGammaSums, kDBetaSums}};
  return plan_norm_grad({call, kRoles, {.centred = true, .backward = true}}, options);
}

}  // namespace

Prototype declare_layer_norm_grad() {
  return Prototype("LayerNormGrad", "The gradients of LayerNorm and AddLayerNorm.", plan)
      .input(like("x", "dy", "The gradient of the result.").dtypes({DType::float32}))
      .input(activation("x", "What the forward call normalised."))
      .input(mean_of("x"))
      .input(rstd_of("x"))
      .input(gamma_of("x").optional())
      .input(like("x", "dresidual", "Added to dx.").optional())
      .output(
          like("x", "dx", "The gradient of x.").may_overwrite({"dy", "x", "dresidual"}).optional())
      .output(weight_gradient("x", "dgamma", "The gradient of gamma."))
      .output(weight_gradient("x", "dbeta", "The gradient of beta."))
      .attribute(axes_attribute());
}

}  // namespace normfuse
