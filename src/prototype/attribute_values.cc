#include "prototype/attribute_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/fail.h"

namespace normfuse {
namespace {

using Integers = std::vector<std::int64_t>;
using Floats = std::vector<double>;
using TensorValue = std::shared_ptr<const Tensor>;
// What a value must be instead, as in "be at least 0".
using Need = std::optional<std::string>;

AttributeKind kind_of(const AttributeValue& value) {
  return static_cast<AttributeKind>(held(value).index());
}

double number_in(const AttributeValue& value) {
  const auto* integer = value.get_if<std::int64_t>();
  return integer != nullptr ? static_cast<double>(*integer) : std::get<double>(held(value));
}

bool is_of_kind(const AttributeValue& value, AttributeKind kind) {
  const AttributeKind has = kind_of(value);
  return has == kind || (has == AttributeKind::integer && kind == AttributeKind::floating) ||
         (has == AttributeKind::integer_list && kind == AttributeKind::float_list);
}

[[gnu::cold]] Need need_a_choice(const AttributeRules& rules) {
  std::vector<std::string> texts;
  for (const AttributeValue& choice : *rules.choices) {
    const auto* text = choice.get_if<std::string>();
    texts.push_back(text != nullptr ? *text : text_of_value(choice));
  }
  return concat("be ", join(texts));
}

// Floats are compared as float32, which is all that the kernel sees of them.
Need find_need_of_number(const AttributeRules& rules, const AttributeValue& value) {
  const double given = number_in(value);
  const bool is_float = item_kind(rules.kind) == AttributeKind::floating;
  const auto seen = [&](double number) { return is_float ? static_cast<float>(number) : number; };
  const double number = seen(given);
  const auto is_included = [&](Bound bound) {
    return bound.is_included && number == seen(bound.value);
  };
  if (!std::isfinite(number) &&
      (given != number || !(is_included(rules.least) || is_included(rules.most)))) {
    return "be finite in float32";
  }
  if (number == 0 && given != 0) return "not vanish in float32";
  if (number <= seen(rules.least.value) && !is_included(rules.least)) {
    return concat(rules.least.is_included ? "be at least " : "be above ", rules.least.value);
  }
  if (number >= seen(rules.most.value) && !is_included(rules.most)) {
    return concat(rules.most.is_included ? "be at most " : "be below ", rules.most.value);
  }
  const auto matches = [&](const AttributeValue& choice) {
    return is_float ? seen(number_in(choice)) == number : choice == value;
  };
  if (rules.choices && std::ranges::none_of(*rules.choices, matches)) return need_a_choice(rules);
  return std::nullopt;
}

template <class Number>
Need find_need(const AttributeRules& rules, const std::vector<Number>& list) {
  for (const Number item : list) {
    if (const Need need = find_need_of_number(rules, item)) return "each " + *need;
  }
  return std::nullopt;
}

Need find_need(const AttributeRules& rules, const AttributeValue& value) {
  if (!is_of_kind(value, rules.kind)) {
    return rules.kind == AttributeKind::integer ? "be an integer" : concat("be a ", rules.kind);
  }
  switch (kind_of(value)) {
    case AttributeKind::integer:
    case AttributeKind::floating:
      return find_need_of_number(rules, value);
    case AttributeKind::integer_list:
      return find_need(rules, std::get<Integers>(held(value)));
    case AttributeKind::float_list:
      return find_need(rules, std::get<Floats>(held(value)));
    case AttributeKind::string:
      if (rules.choices && std::ranges::find(*rules.choices, value) == rules.choices->end()) {
        return need_a_choice(rules);
      }
      break;
    case AttributeKind::tensor:
      if (const auto& tensor = std::get<TensorValue>(held(value));
          !tensor || tensor->dtype() == DType::none) {
        return "be a tensor";
      }
      break;
    case AttributeKind::boolean:
      break;
  }
  return std::nullopt;
}

[[gnu::cold]] std::string list_names(const OperatorRules& op) {
  return op.attributes.empty() ? "; there are no attributes"
                               : "; the attributes are " + join(names_of(op.attributes), " and ");
}

}  // namespace

AttributeKind item_kind(AttributeKind kind) {
  if (kind == AttributeKind::integer_list) return AttributeKind::integer;
  return kind == AttributeKind::float_list ? AttributeKind::floating : kind;
}

std::string text_of_value(const AttributeValue& value) {
  const auto show = []<class T>(const T& held) -> std::string {
    if constexpr (std::is_same_v<T, std::string>) {
      return concat("\"", held, "\"");
    } else if constexpr (std::is_same_v<T, Integers> || std::is_same_v<T, Floats>) {
      return concat("[", join(held, ", "), "]");
    } else if constexpr (std::is_same_v<T, TensorValue>) {
      return held ? concat("a tensor of ", held->dtype(), " ", held->shape()) : "null";
    } else {
      return text_of(held);
    }
  };
  return std::visit(show, held(value));
}

std::optional<std::string> find_fault(const AttributeRules& rules, const AttributeValue& value) {
  const Need need = find_need(rules, value);
  if (!need) return std::nullopt;
  const std::string kind = is_of_kind(value, rules.kind) ? "" : concat(" (", kind_of(value), ")");
  return concat("is ", text_of_value(value), kind, ", but must ", *need);
}

AttributeValues::AttributeValues(const OperatorRules& op, const Attributes& given) : op_(op) {
  std::array<const AttributeValue*, kMaxPorts> found{};
  for (const auto& [name, value] : given) {
    const std::size_t index = index_of(name);
    if (given_[index]) fail(ErrorCode::invalid_attribute, op.name, ": ", name, " is given twice");
    const AttributeRules& rules = op.attributes[index];
    if (const auto fault = find_fault(rules, value)) {
      fail(ErrorCode::invalid_attribute, op.name, ": ", name, " ", *fault,
           is_of_kind(value, rules.kind) ? "" : list_names(op));
    }
    given_[index] = true;
    found[index] = &value;
  }
  for (const AttributeRules& rules : op.attributes) {
    const AttributeValue* value = found[values_.size()];
    if (value == nullptr && rules.default_value) value = &*rules.default_value;
    if (value == nullptr && rules.is_required()) {
      fail(ErrorCode::invalid_attribute, op.name, ": ", rules.name,
           " is not given, but is a required attribute", list_names(op));
    }
    values_.push_back(value != nullptr ? keep(rules, *value) : Value());
  }
}

const AttributeValues::Value& AttributeValues::get(std::string_view name,
                                                   AttributeKind kind) const {
  const std::size_t index = index_of(name);
  const AttributeRules& rules = op_.attributes[index];
  if (rules.kind != kind) {
    fail(ErrorCode::invalid_attribute, op_.name, ": ", name, " was read as ", kind,
         ", but is declared as ", rules.kind);
  }
  if (rules.is_optional && !given_[index]) {
    fail(ErrorCode::invalid_attribute, op_.name, ": ", name, " is not given, but is needed here");
  }
  return values_[index];
}

std::size_t AttributeValues::index_of(std::string_view name) const {
  const auto found = std::ranges::find(op_.attributes, name, &AttributeRules::name);
  if (found == op_.attributes.end()) {
    fail(ErrorCode::invalid_attribute, op_.name, ": there is no attribute \"", name, "\"",
         list_names(op_));
  }
  return static_cast<std::size_t>(found - op_.attributes.begin());
}

template <class T>
const T& AttributeValues::own(T value) {
  auto kept = std::make_shared<const T>(std::move(value));
  owned_.push_back(kept);
  return *kept;
}

AttributeValues::Value AttributeValues::keep(const AttributeRules& rules,
                                             const AttributeValue& value) {
  switch (rules.kind) {
    case AttributeKind::integer:
      return std::get<std::int64_t>(held(value));
    case AttributeKind::floating:
      return static_cast<float>(number_in(value));
    case AttributeKind::boolean:
      return std::get<bool>(held(value));
    case AttributeKind::string:
      // A choice is in the registry already, which saves an allocation.
      if (!rules.choices) return std::string_view(own(std::get<std::string>(held(value))));
      return std::string_view(
          std::get<std::string>(held(*std::ranges::find(*rules.choices, value))));
    case AttributeKind::integer_list:
      return std::span(own(std::get<Integers>(held(value))));
    case AttributeKind::float_list: {
      const auto narrow = [](const auto& list) {
        return std::vector<float>(list.begin(), list.end());
      };
      const auto* integers = value.get_if<Integers>();
      return std::span(
          own(integers != nullptr ? narrow(*integers) : narrow(std::get<Floats>(held(value)))));
    }
    case AttributeKind::tensor:
      break;
  }
  return own(std::get<TensorValue>(held(value))).get();
}

}  // namespace normfuse
