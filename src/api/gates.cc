#include "normfuse/gates.h"

#include "api/typed_calls.h"

namespace normfuse {

GatedActivationOptions::operator Attributes() const {
  return attributes_of("activation", activation, "rounding", rounding);
}

GatedActivationGradOptions::operator Attributes() const {
  return attributes_of("activation", activation);
}

GatedRmsNormOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "order", order, "activation", activation, "rounding",
                       rounding, "axes", axes, "dtype", dtype);
}

GatedRmsNormGradOptions::operator Attributes() const {
  return attributes_of("order", order, "activation", activation, "axes", axes);
}

Tensor gated_activation(const ConstTensorView& gate, const ConstTensorView& up,
                        const GatedActivationOptions& options) {
  return call_one("GatedActivation", {gate, up}, options);
}

GatedActivationGradResult gated_activation_grad(const ConstTensorView& dy,
                                                const ConstTensorView& gate,
                                                const ConstTensorView& up,
                                                const GatedActivationGradOptions& options) {
  return by_name<GatedActivationGradResult, 2>(
      call("GatedActivationGrad", {dy, gate, up}, options));
}

RmsNormResult gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                             const ConstTensorView& gamma, const GatedRmsNormOptions& options) {
  return by_name<RmsNormResult, 2>(call("GatedRmsNorm", {x, gate, gamma}, options));
}

GatedRmsNormGradResult gated_rms_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                                           const ConstTensorView& gate, const ConstTensorView& rstd,
                                           const ConstTensorView& gamma,
                                           const GatedRmsNormGradOptions& options) {
  return by_name<GatedRmsNormGradResult, 3>(
      call("GatedRmsNormGrad", {dy, x, gate, rstd, gamma}, options));
}

}  // namespace normfuse
