// The functions of the casts, the layouts and plain arithmetic.
#include "api/typed_calls.h"
#include "normfuse/elementwise.h"
#include "normfuse/rearrange.h"

namespace normfuse {

Tensor cast(const ConstTensorView& x, DType dtype, const CastOptions& options) {
  return call_one(
      "Cast", {x},
      attributes_of("dtype", dtype, "mode", options.mode, "saturate", options.saturate));
}

Tensor add(const ConstTensorView& x1, const ConstTensorView& x2, const AddOptions& options) {
  return call_one("Add", {x1, x2}, attributes_of("alpha", options.alpha, "dtype", options.dtype));
}

Tensor sub(const ConstTensorView& x1, const ConstTensorView& x2, const ArithmeticOptions& options) {
  return call_one("Sub", {x1, x2}, attributes_of("dtype", options.dtype));
}

Tensor mul(const ConstTensorView& x1, const ConstTensorView& x2, const ArithmeticOptions& options) {
  return call_one("Mul", {x1, x2}, attributes_of("dtype", options.dtype));
}

Tensor trans_data(const ConstTensorView& x, Format format, const TransDataOptions& options) {
  return call_one("TransData", {x},
                  attributes_of("format", format, "channels", options.channels, "c0", options.c0));
}

Tensor interleave_rope(const ConstTensorView& x, const ConstTensorView& cos,
                       const ConstTensorView& sin) {
  return call_one("InterleaveRope", {x, cos, sin});
}

}  // namespace normfuse
