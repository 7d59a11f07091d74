// The names of the public enumerators.
#include <array>
#include <cstddef>
#include <string_view>

#include "normfuse/elementwise.h"
#include "normfuse/gates.h"
#include "normfuse/plan.h"
#include "normfuse/prototype.h"
#include "normfuse/rope.h"
#include "normfuse/tensor.h"

namespace normfuse {
namespace {

template <class Enum, class... Names>
std::string_view pick(Enum value, const Names&... in_order) {
  const std::array names{std::string_view(in_order)...};
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names[index] : "invalid";
}

}  // namespace

std::string_view name_of(DType dtype) noexcept {
  return pick(dtype, "none", "float64", "float32", "float16", "bfloat16", "int64", "int32", "int16",
              "int8", "uint8", "bool", "float8_e4m3fn", "float8_e5m2");
}

std::string_view name_of(Format format) noexcept {
  return pick(format, "ND", "NCHW", "NHWC", "NC1HWC0");
}

std::string_view name_of(DeviceKind kind) noexcept { return pick(kind, "cpu", "cuda"); }

std::string_view name_of(Rounding rounding) noexcept {
  return pick(rounding, "unfused", "llama", "once");
}

std::string_view name_of(Activation activation) noexcept {
  return pick(activation, "silu", "sigmoid", "gelu", "gelu_tanh");
}

std::string_view name_of(GateOrder order) noexcept { return pick(order, "after", "before"); }

std::string_view name_of(RopeStyle style) noexcept { return pick(style, "half", "pairs"); }

std::string_view name_of(CastMode mode) noexcept {
  return pick(mode, "none", "rint", "floor", "ceil", "round", "trunc", "odd");
}

std::string_view name_of(AttributeKind kind) noexcept {
  return pick(kind, "int", "float", "bool", "string", "list of int", "list of float", "tensor");
}

std::string_view name_of(Product product) noexcept {
  return pick(product, "ascend910b", "ascend910_93", "ascend950", "kirinx90", "kirin9030");
}

std::string_view name_of(TilingMode mode) noexcept {
  return pick(mode, "Normal", "SplitD", "MergeN", "SingleN", "MultiN");
}

}  // namespace normfuse
