#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <variant>

#include "normfuse/attributes.h"
#include "prototype/prototype.h"
#include "support/inline_vector.h"

namespace normfuse {

/// One of an attribute's `choices`.
struct Choice {
  std::size_t index;
};

/// A call's attributes, checked, with the defaults filled in.
class AttributeValues {
 public:
  /// Needs the default floating-point mode.
  AttributeValues(const Prototype& prototype, const Attributes& given);

  /// T is std::int64_t, float, bool or Choice, as declared.
  template <class T>
  T get(std::string_view name) const {
    return std::get<T>(values_[index_of(name)]);
  }

 private:
  using Value = std::variant<std::int64_t, float, bool, Choice>;

  std::size_t index_of(std::string_view name) const;
  Value checked(const AttributeRules& rules, const AttributeValue& given) const;

  const Prototype& prototype_;
  InlineVector<Value, kMaxPorts> values_;
};

}  // namespace normfuse
