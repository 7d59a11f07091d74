#include "prototype/attribute_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/fail.h"

namespace normfuse {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<AttributeValue>> kKinds{
    "an integer", "a float", "a bool", "a string"};

template <class... Parts>
[[noreturn]] void refuse(const Prototype& prototype, const AttributeRules& rules,
                         const AttributeValue& given, const Parts&... expected) {
  const std::string_view quote = std::holds_alternative<std::string>(given) ? "\"" : "";
  const std::string text = std::visit([](const auto& value) { return text_of(value); }, given);
  fail(ErrorCode::invalid_attribute, prototype.name(), ": ", rules.name, " is ", quote, text, quote,
       ", but must ", expected...);
}

}  // namespace

AttributeValues::AttributeValues(const Prototype& prototype, const Attributes& given)
    : prototype_(prototype) {
  std::array<const AttributeValue*, kMaxPorts> found{};
  for (const Attribute& attribute : given) {
    const AttributeValue*& slot = found[index_of(attribute.name)];
    if (slot != nullptr) {
      fail(ErrorCode::invalid_attribute, prototype.name(), ": ", attribute.name, " is given twice");
    }
    slot = &attribute.value;
  }
  for (const AttributeRules& rules : prototype.attributes()) {
    const AttributeValue* value = found[values_.size()];
    given_[values_.size()] = value != nullptr;
    values_.push_back(checked(rules, value != nullptr ? *value : rules.default_value));
  }
}

std::optional<std::int64_t> AttributeValues::given_integer(std::string_view name) const {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (given_[i] && prototype_.attributes()[i].name == name)
      return std::get<std::int64_t>(values_[i]);
  }
  return std::nullopt;
}

std::size_t AttributeValues::index_of(std::string_view name) const {
  const std::vector<AttributeRules>& all = prototype_.attributes();
  const auto found = std::ranges::find(all, name, &AttributeRules::name);
  if (found == all.end()) {
    fail(ErrorCode::invalid_attribute, prototype_.name(), ": there is no attribute \"", name,
         "\"; it has ", join(names_of(all), " and "));
  }
  return static_cast<std::size_t>(found - all.begin());
}

AttributeValues::Value AttributeValues::checked(const AttributeRules& rules,
                                                const AttributeValue& given) const {
  const auto* integer = std::get_if<std::int64_t>(&given);
  const bool wants_float = std::holds_alternative<double>(rules.default_value);
  if (given.index() != rules.default_value.index() && !(wants_float && integer != nullptr)) {
    refuse(prototype_, rules, given, "be ", kKinds[rules.default_value.index()]);
  }
  if (const auto* flag = std::get_if<bool>(&given)) return *flag;
  if (const auto* text = std::get_if<std::string>(&given)) {
    const auto choice = std::ranges::find(rules.choices, *text);
    if (choice == rules.choices.end()) refuse(prototype_, rules, given, "be ", join(rules.choices));
    return std::string_view(*choice);
  }

  const double number =
      integer != nullptr ? static_cast<double>(*integer) : std::get<double>(given);
  if (number < rules.least || (number == rules.least && rules.least_is_excluded)) {
    refuse(prototype_, rules, given, rules.least_is_excluded ? "be above " : "be at least ",
           rules.least);
  }
  if (!wants_float) return std::get<std::int64_t>(given);
  const auto rounded = static_cast<float>(number);
  if (!std::isfinite(rounded)) refuse(prototype_, rules, given, "be finite in float32");
  if (rounded == 0 && number != 0) refuse(prototype_, rules, given, "not vanish in float32");
  return rounded;
}

}  // namespace normfuse
