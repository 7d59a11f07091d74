#include "prototype/manifest.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "prototype/attribute_values.h"
#include "prototype/rule_texts.h"
#include "support/fail.h"

namespace normfuse {
namespace {

using Json = nlohmann::ordered_json;

// JSON has no infinity.
Json number(double value, const AttributeRules& rules) {
  if (!std::isfinite(value)) return text_of(value);
  const bool is_whole = item_kind(rules.kind) == AttributeKind::integer &&
                        std::abs(value) < 0x1p63 && value == std::trunc(value);
  return is_whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Json to_json(const AttributeValue& value, const AttributeRules& rules) {
  const auto convert = [&]<class T>(const T& item) -> Json {
    if constexpr (std::is_same_v<T, double>) {
      return number(item, rules);
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      return item_kind(rules.kind) == AttributeKind::integer ? Json(item)
                                                             : Json(static_cast<double>(item));
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      Json list = Json::array();
      for (const double each : item) list.push_back(number(each, rules));
      return list;
    } else if constexpr (std::is_same_v<T, std::shared_ptr<const Tensor>>) {
      return {{"dtype", name_of(item->dtype())},
              {"shape", std::vector(item->shape().begin(), item->shape().end())}};
    } else {
      return item;
    }
  };
  return std::visit(convert, held(value));
}

template <class Items, class Convert>
Json list_of(const Items& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

template <class Enum>
Json list_of_names(const std::vector<Enum>& values) {
  return list_of(values, [](Enum value) { return name_of(value); });
}

std::string_view name_of_rule(ShapeRule rule) {
  constexpr std::array kNames{"any",          "same_as",     "trailing_axes",
                              "row_or_whole", "one_per_row", "inferred"};
  return kNames.at(static_cast<std::size_t>(rule));
}

Json name_or_null(const std::string& name) { return name.empty() ? Json() : Json(name); }

Json describe(const OperatorRules& op, const PortRules& port) {
  return {{"name", port.name},
          {"description", port.description},
          {"optional", port.is_optional},
          {"on_host", port.is_on_host},
          {"dtype", dtype_text(port)},
          {"format", format_text(port)},
          {"shape", shape_text(op, port)},
          {"shape_rule", name_of_rule(port.shape_rule)},
          {"shape_source",
           port.shape_rule == ShapeRule::inferred ? Json() : name_or_null(port.shape_source.name)},
          {"broadcasts", port.broadcasts},
          {"dtype_attribute", name_or_null(port.dtype_attribute)},
          {"dtype_source", port.dtype.source ? Json(port.dtype.source->name) : Json()},
          {"dtype_peer", port.dtype_peer ? Json(port.dtype_peer->name) : Json()},
          {"dtypes", list_of_names(port.dtype.allowed)}};
}

Json describe_output(const OperatorRules& op, const PortRules& port) {
  Json json = describe(op, port);
  json["contiguous"] = port.layout == Layout::contiguous;
  json["absent_with"] = port.displaced_by ? Json(port.displaced_by->name) : Json();
  json["may_overwrite"] =
      list_of(port.overwritable, [](const InputRef& input) { return input.name; });
  return json;
}

Json describe_attribute(const AttributeRules& rules) {
  Json json{{"name", rules.name},
            {"description", rules.description},
            {"kind", name_of(rules.kind)},
            {"required", rules.is_required()}};
  if (rules.default_value) json["default"] = to_json(*rules.default_value, rules);
  if (rules.least != kNoLeast)
    json[rules.least.is_included ? "at_least" : "above"] = number(rules.least.value, rules);
  if (rules.most != kNoMost)
    json[rules.most.is_included ? "at_most" : "below"] = number(rules.most.value, rules);
  if (rules.choices)
    json["choices"] = list_of(*rules.choices,
                              [&](const AttributeValue& choice) { return to_json(choice, rules); });
  return json;
}

template <class T>
std::vector<T> unite(std::vector<T> first, const std::vector<T>& second) {
  for (const T value : second) {
    if (std::ranges::find(first, value) == first.end()) first.push_back(value);
  }
  return first;
}

std::vector<std::int64_t> unknown_lengths(std::size_t rank) {
  std::vector<std::int64_t> shape(rank, kUnknownLength);
  return shape;
}

// An operator on one product, with one dtype for its leading tensor.
class Entry {
 public:
  Entry(const OperatorRules& op, const PortRules& lead, Product product, DType dtype)
      : op_(op), lead_(lead), product_(product), dtype_(dtype) {}

  Json to_entry() const {
    const auto tensor = [&](const PortRules& port) -> Json {
      return {{"name", port.name},
              {"optional", port.is_optional},
              {"dtypes", list_of_names(dtypes(port))},
              {"formats", list_of_names(formats(port))},
              {"shape", shape(port)}};
    };
    Json defaults = Json::object();
    for (const AttributeRules& rules : op_.attributes) {
      defaults[rules.name] = rules.default_value ? to_json(*rules.default_value, rules) : Json();
    }
    return {{"name", concat(op_.name, "_", suffix())},
            {"inputs", list_of(op_.inputs, tensor)},
            {"outputs", list_of(op_.outputs, tensor)},
            {"attributes", defaults}};
  }

 private:
  std::string suffix() const {
    if (dtype_ == DType::bfloat16) return "bf16";
    const std::string_view name = name_of(dtype_);
    return name.starts_with("float") ? concat("fp", name.substr(5)) : std::string(name);
  }

  std::vector<DType> dtypes(const PortRules& port) const {
    if (&port == &lead_) return {dtype_};
    if (!port.dtype.source) return port.dtypes_on(product_);
    return unite(dtypes(op_.inputs[port.dtype.source->index]), port.dtypes_on(product_));
  }

  std::vector<Format> formats(const PortRules& port) const {
    if (!port.format.source) return port.format.allowed;
    return unite(formats(op_.inputs[port.format.source->index]), port.format.allowed);
  }

  std::vector<std::int64_t> shape(const PortRules& port) const {
    if (port.min_rank == port.max_rank) return unknown_lengths(port.min_rank);
    const std::vector<Format> all = formats(port);
    const std::optional<std::size_t> rank = rank_of(all.front());
    if (rank && std::ranges::all_of(all, [&](Format format) { return rank_of(format) == rank; })) {
      return unknown_lengths(*rank);
    }
    if (port.shape_rule == ShapeRule::same_as) return shape(op_.inputs[port.shape_source.index]);
    return {kUnknownRank};
  }

  const OperatorRules& op_;
  const PortRules& lead_;
  Product product_;
  DType dtype_;
};

// The first required tensor whose dtype follows no other's.
const PortRules& lead_of(const OperatorRules& op) {
  const auto found = std::ranges::find_if(
      op.inputs, [](const PortRules& port) { return !port.dtype.source && !port.is_optional; });
  return found != op.inputs.end() ? *found : op.outputs.front();
}

}  // namespace

std::string write_manifest(const OperatorRules& op) {
  const PortRules& lead = lead_of(op);
  Json products = Json::object();
  for (const Product product : op.products) {
    products[text_of(product)] = list_of(lead.dtypes_on(product), [&](DType dtype) {
      return Entry(op, lead, product, dtype).to_entry();
    });
  }
  const PortRules* rows = op.rows_input ? &op.inputs[*op.rows_input] : nullptr;
  const Json json{
      {"name", op.name},
      {"description", op.description},
      {"inputs", list_of(op.inputs, [&](const PortRules& port) { return describe(op, port); })},
      {"outputs",
       list_of(op.outputs, [&](const PortRules& port) { return describe_output(op, port); })},
      {"attributes", list_of(op.attributes, describe_attribute)},
      {"rows_input", rows != nullptr ? Json(rows->name) : Json()},
      {"axes_attribute", rows != nullptr ? name_or_null(rows->axes_attribute) : Json()},
      {"gradient", name_or_null(op.gradient)},
      {"devices", list_of_names(op.devices)},
      {"products", products}};
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace normfuse
