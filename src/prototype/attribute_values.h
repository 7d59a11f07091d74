#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "normfuse/attributes.h"
#include "prototype/prototype.h"
#include "support/inline_vector.h"

namespace normfuse {

/// A call's attributes, checked, with the defaults filled in.
class AttributeValues {
 public:
  /// Needs the default floating-point mode.
  AttributeValues(const Prototype& prototype, const Attributes& given);

  /// T is std::int64_t, float, bool or std::string_view, as declared.
  template <class T>
  T get(std::string_view name) const {
    return std::get<T>(values_[index_of(name)]);
  }

  /// Empty unless the call itself gave it.
  std::optional<std::int64_t> given_integer(std::string_view name) const;

 private:
  using Value = std::variant<std::int64_t, float, bool, std::string_view>;

  std::size_t index_of(std::string_view name) const;
  Value checked(const AttributeRules& rules, const AttributeValue& given) const;

  const Prototype& prototype_;
  InlineVector<Value, kMaxPorts> values_;
  std::bitset<kMaxPorts> given_;
};

}  // namespace normfuse
