#include "normfuse/rope.h"

#include "api/typed_calls.h"

namespace normfuse {

RopeOptions::operator Attributes() const {
  return attributes_of("style", style, "rotary_dim", rotary_dim, "rounding", rounding);
}

RopeGradOptions::operator Attributes() const {
  return attributes_of("style", style, "rotary_dim", rotary_dim);
}

RmsNormRopeOptions::operator Attributes() const {
  return attributes_of("epsilon", epsilon, "rounding", rounding, "gamma_offset", gamma_offset,
                       "style", style, "rotary_dim", rotary_dim, "rope_rounding", rope_rounding);
}

Tensor rope(const ConstTensorView& x, const ConstTensorView& cos, const ConstTensorView& sin,
            const RopeOptions& options) {
  return call_one("Rope", {x, cos, sin}, options);
}

Tensor rope_grad(const ConstTensorView& dy, const ConstTensorView& cos, const ConstTensorView& sin,
                 const RopeGradOptions& options) {
  return call_one("RopeGrad", {dy, cos, sin}, options);
}

RmsNormResult rms_norm_rope(const ConstTensorView& x, const ConstTensorView& gamma,
                            const ConstTensorView& cos, const ConstTensorView& sin,
                            const RmsNormRopeOptions& options) {
  return by_name<RmsNormResult, 2>(call("RmsNormRope", {x, gamma, cos, sin}, options));
}

}  // namespace normfuse
