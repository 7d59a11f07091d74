#pragma once

#include <bitset>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "prototype/rules.h"
#include "support/inline_vector.h"

namespace normfuse {

struct detail::AttributeAccess {
  static const auto& held(const AttributeValue& value) { return value.held_; }
};

/// The variant inside, whose alternatives are in the order of AttributeKind.
inline const auto& held(const AttributeValue& value) {
  return detail::AttributeAccess::held(value);
}

/// The kind of a list's items, or else the kind itself.
AttributeKind item_kind(AttributeKind kind);

/// As a message shows it.
std::string text_of_value(const AttributeValue& value);

/// "is 3, but must be at most 2", or nothing if the value keeps the rules.
std::optional<std::string> find_fault(const AttributeRules& rules, const AttributeValue& value);

/// A call's attributes, checked, with the defaults filled in. All of this file needs the default
/// floating-point mode.
class AttributeValues {
 public:
  using Value = Signature::Value;

  AttributeValues(const OperatorRules& op, const Attributes& given);

  /// An Error if it is of another kind or was left out.
  const Value& get(std::string_view name, AttributeKind kind) const;
  bool is_given(std::string_view name) const { return given_[index_of(name)]; }

 private:
  std::size_t index_of(std::string_view name) const;
  Value keep(const AttributeRules& rules, const AttributeValue& value);
  template <class T>
  const T& own(T value);

  const OperatorRules& op_;
  InlineVector<Value, kMaxPorts> values_;
  std::bitset<kMaxPorts> given_;
  /// What the values point into.
  std::vector<std::shared_ptr<const void>> owned_;
};

}  // namespace normfuse
