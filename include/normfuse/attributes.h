#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace normfuse {

/// An integer is also taken where a float is expected. Later releases may append alternatives.
using AttributeValue = std::variant<std::int64_t, double, bool, std::string>;

struct Attribute {
  // Not an aggregate, so that `{{"epsilon", 1e-5}}` has only one reading.
  Attribute(std::string key, AttributeValue setting)
      : name(std::move(key)), value(std::move(setting)) {}
  /// For an enumerator such as `Rounding::llama`, which goes by its name.
  template <class Enum, std::enable_if_t<std::is_enum_v<Enum>, int> = 0>
  Attribute(std::string key, Enum choice)
      : Attribute(std::move(key), std::string(name_of(choice))) {}

  friend bool operator==(const Attribute&, const Attribute&) = default;

  std::string name;
  AttributeValue value;
};

/// An operator's attributes by name, as in `{{"epsilon", 1e-5}, {"rounding", "llama"}}`. Those left
/// out take their defaults.
using Attributes = std::vector<Attribute>;

}  // namespace normfuse
