#include "reference/operators.h"

#include <algorithm>
#include <stdexcept>

#include "reference/mappings.h"
#include "reference/norms.h"
#include "reference/numbers.h"

namespace normfuse::reference {
namespace {

using Views = ListView<ConstTensorView>;

template <class T>
T value_or(const Attributes& attributes, std::string_view name, const T& absent) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  if (found == attributes.end()) return absent;
  if (const T* value = found->value.template get_if<T>()) return *value;
  throw std::invalid_argument("the reference got an attribute of the wrong type");
}

// The first enumerator if it is absent.
template <class Enum>
Enum choice_of(const Attributes& attributes, std::string_view name) {
  const auto chosen = value_or(attributes, name, std::string(name_of(Enum())));
  int value = 0;
  while (name_of(static_cast<Enum>(value)) != chosen) ++value;
  return static_cast<Enum>(value);
}

Expected cast_all(const ConstTensorView& x, DType to, const Attributes& attributes) {
  const CastOptions options{choice_of<CastMode>(attributes, "mode"),
                            value_or(attributes, "saturate", false)};
  Expected y;
  for (const Exact value : read_exactly(x)) y.add_exact(cast(value, x.desc.dtype, to, options));
  return y;
}

Expected move_all(const ConstTensorView& x, const TensorDesc& to, const Attributes& attributes) {
  const std::vector<Exact> values = read_exactly(x);
  Expected y;
  if (x.desc.format == Format::nd || to.format == Format::nd) {
    for (const Exact value : values) y.add_exact(value);
    return y;
  }
  const Dims& shape = x.desc.shape;
  const std::int64_t channels = x.desc.format == Format::nc1hwc0 ? shape[1] * shape[4]
                                : x.desc.format == Format::nhwc  ? shape[3]
                                                                 : shape[1];
  for (const std::int64_t index :
       trans_data(x.desc, to, value_or(attributes, "channels", channels)))
    y.add_exact(index < 0 ? 0 : values[index]);
  return y;
}

// As LayerNorm's.
std::vector<ConstTensorView> strided_inputs(Views inputs) {
  std::vector<ConstTensorView> plain(inputs.begin(), inputs.begin() + 3);
  ConstTensorView& x = plain[0];
  x.desc.strides = {};
  for (const Exact stride : read_exactly(inputs[3]))
    x.desc.strides.push_back(static_cast<std::int64_t>(stride));
  if (x.data != nullptr)
    x.data = static_cast<const char*>(x.data) +
             static_cast<std::size_t>(read_exactly(inputs[4])[0]) * size_of(x.desc.dtype);
  for (TensorDesc* weights : {&plain[1].desc, &plain[2].desc}) {
    *weights = {
        weights->dtype, {weights->shape[1]}, {weights->strides.empty() ? 1 : weights->strides[1]}};
  }
  return plain;
}

}  // namespace

std::vector<Expected> evaluate_call(std::string_view op, Views inputs, ListView<TensorDesc> outputs,
                                    const Attributes& attributes, const Variation& variation,
                                    const ConstTensorView& found_scales) {
  if (op == "Cast") return {cast_all(inputs[0], outputs[0].dtype, attributes)};
  if (op == "TransData") return {move_all(inputs[0], outputs[0], attributes)};
  if (op == "InterleaveRope") return {interleave_rope(inputs[0], inputs[1], inputs[2])};
  if (op == "Add" || op == "Sub" || op == "Mul") {
    const auto alpha = static_cast<float>(value_or(attributes, "alpha", op == "Sub" ? -1.0 : 1.0));
    return {arithmetic(inputs[0], inputs[1], outputs[0], op == "Mul", alpha)};
  }
  const bool is_named = std::ranges::count(attributes, "dtype", &Attribute::name) > 0;
  const Settings settings{value_or(attributes, "epsilon", 0.0),
                          choice_of<Rounding>(attributes, "rounding"),
                          value_or(attributes, "gamma_offset", 0.0),
                          static_cast<int>(value_or<std::int64_t>(attributes, "axes", 1)),
                          std::ranges::count(attributes, "axes", &Attribute::name) > 0,
                          choice_of<GateOrder>(attributes, "order"),
                          choice_of<Activation>(attributes, "activation"),
                          is_named ? std::optional(outputs[0].dtype) : std::nullopt,
                          choice_of<RopeStyle>(attributes, "style"),
                          value_or<std::int64_t>(attributes, "rotary_dim", 0),
                          choice_of<Rounding>(attributes, "rope_rounding"),
                          outputs[0].dtype,
                          value_or<std::int64_t>(attributes, "group", 0),
                          read(found_scales),
                          variation};
  if (op == "LayerNormWithStride") return evaluate("LayerNorm", strided_inputs(inputs), settings);
  return evaluate(op, inputs, settings);
}

}  // namespace normfuse::reference
