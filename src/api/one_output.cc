// The functions of the operators that have one output and are not norms.
#include <utility>

#include "normfuse/call.h"
#include "normfuse/elementwise.h"
#include "normfuse/rearrange.h"
#include "support/allocating.h"

namespace normfuse {
namespace {

template <class T>
void set(Attributes& attributes, const char* name, const T& value) {
  attributes.emplace_back(name, value);
}

template <class T>
void set(Attributes& attributes, const char* name, const std::optional<T>& value) {
  if (value) set(attributes, name, *value);
}

template <class... Values>
Tensor call_one(std::string_view op, ListView<ConstTensorView> inputs,
                const std::pair<const char*, Values>&... named) {
  Attributes attributes;
  allocating(op, [&] { (set(attributes, named.first, named.second), ...); });
  return std::move(call(op, inputs, attributes).front());
}

}  // namespace

Tensor cast(const ConstTensorView& x, DType dtype, const CastOptions& options) {
  return call_one("Cast", {x}, std::pair("dtype", dtype), std::pair("mode", options.mode),
                  std::pair("saturate", options.saturate));
}

Tensor add(const ConstTensorView& x1, const ConstTensorView& x2, const AddOptions& options) {
  return call_one("Add", {x1, x2}, std::pair("alpha", options.alpha),
                  std::pair("dtype", options.dtype));
}

Tensor sub(const ConstTensorView& x1, const ConstTensorView& x2, const ArithmeticOptions& options) {
  return call_one("Sub", {x1, x2}, std::pair("dtype", options.dtype));
}

Tensor mul(const ConstTensorView& x1, const ConstTensorView& x2, const ArithmeticOptions& options) {
  return call_one("Mul", {x1, x2}, std::pair("dtype", options.dtype));
}

Tensor trans_data(const ConstTensorView& x, Format format, const TransDataOptions& options) {
  return call_one("TransData", {x}, std::pair("format", format),
                  std::pair("channels", options.channels), std::pair("c0", options.c0));
}

Tensor interleave_rope(const ConstTensorView& x, const ConstTensorView& cos,
                       const ConstTensorView& sin) {
  return call_one("InterleaveRope", {x, cos, sin});
}

}  // namespace normfuse
