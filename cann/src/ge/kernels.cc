#include "ge/kernels.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "ge/descs.h"
#include "ge/status.h"
#include "normfuse/elementwise.h"
#include "normfuse/registry.h"
#include "support/dtypes.h"

namespace normfuse::cann {
namespace {

template <class T>
std::optional<T> held_by(const ge::AttrValue& value) {
  T held{};
  return value.GetValue(held) == ge::GRAPH_SUCCESS ? std::optional(held) : std::nullopt;
}

std::shared_ptr<const Tensor> copy_of(const ge::Tensor& tensor) {
  const TensorDesc desc = view_of(tensor).desc;
  const auto copy = std::make_shared<Tensor>(desc.dtype, desc.shape, desc.format);
  if (tensor.GetSize() > 0) std::memcpy(copy->data(), tensor.GetData(), tensor.GetSize());
  return copy;
}

Attribute translate(const std::string& name, const ge::AttrValue& value) {
  if (const auto type = held_by<ge::DataType>(value)) return {name, dtype_of(*type)};
  if (const auto integer = held_by<std::int64_t>(value)) return {name, *integer};
  if (const auto number = held_by<float>(value)) return {name, *number};
  if (const auto flag = held_by<bool>(value)) return {name, *flag};
  if (const auto text = held_by<std::string>(value)) return {name, *text};
  if (const auto list = held_by<std::vector<std::int64_t>>(value)) return {name, *list};
  if (const auto list = held_by<std::vector<float>>(value)) return {name, *list};
  if (const auto tensor = held_by<ge::Tensor>(value)) return {name, copy_of(*tensor)};
  fail(ErrorCode::invalid_attribute, "no operator here takes a value of its kind");
}

// As aclnnCast does, it truncates into integers.
void translate_dst_type(const ge::detail::Node& cast, const ge::AttrValue& value,
                        Attributes& attributes) {
  const std::optional<std::int64_t> type = held_by<std::int64_t>(value);
  if (!type) fail(ErrorCode::invalid_attribute, "it must be a DataType");
  attributes.emplace_back("dtype", dtype_of(*type));
  if (is_integer(dtype_of(*type)) && !cast.attributes.contains("mode")) {
    attributes.emplace_back("mode", CastMode::trunc);
  }
}

}  // namespace

KernelNames kernel_names(const std::string& type) {
  if (std::ranges::count(operators(), type) == 0) {
    fail(ErrorCode::unknown_operator, "its type ", type,
         " has no kernel; normfuse::register_operator can give it one");
  }
  if (type == "LayerNormWithStride") {
    fail(ErrorCode::unsupported, "its type ", type, " would read outside its tensor");
  }
  const nlohmann::json json = nlohmann::json::parse(manifest(type));
  KernelNames names;
  for (const auto& port : json.at("inputs")) names.inputs.push_back(port.at("name"));
  for (const auto& port : json.at("outputs")) names.outputs.push_back(port.at("name"));
  for (const auto& attribute : json.at("attributes")) {
    // The default tells a norm's from a user's attribute that only shares the name.
    if (attribute.at("name") == "rounding" && attribute.contains("choices") &&
        attribute.value("default", nlohmann::json()) == text_of(Rounding::unfused)) {
      attribute.at("choices").get_to(names.roundings);
    }
  }
  return names;
}

Attributes attributes_of(const ge::detail::Node& node, const KernelNames& kernel,
                         Rounding rounding) {
  Attributes attributes;
  for (const auto& entry : node.attributes) {
    const std::string& name = entry.first;
    const ge::AttrValue& value = entry.second.value;
    concerning(concat("attribute ", name), [&] {
      if (value.IsEmpty()) fail(ErrorCode::invalid_attribute, "it is required, but was not set");
      if (node.type == "Cast" && name == "dst_type") {
        translate_dst_type(node, value, attributes);
      } else {
        attributes.push_back(translate(name, value));
      }
    });
  }
  if (!node.attributes.contains("rounding") &&
      std::ranges::count(kernel.roundings, name_of(rounding)) > 0) {
    attributes.emplace_back("rounding", rounding);
  }
  return attributes;
}

}  // namespace normfuse::cann
