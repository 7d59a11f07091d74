#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse {

/// Integers are also taken where floats are expected. A plan keeps a tensor alive, and relies on it
/// not to change. Later releases may append alternatives.
using AttributeValue =
    std::variant<std::int64_t, double, bool, std::string, std::vector<std::int64_t>,
                 std::vector<double>, std::shared_ptr<const Tensor>>;

struct Attribute {
  // Not an aggregate, so that `{{"epsilon", 1e-5}}` has only one reading.
  template <class Value, std::enable_if_t<std::is_convertible_v<Value, AttributeValue>, int> = 0>
  Attribute(std::string key, Value&& setting)
      : name(std::move(key)), value(std::forward<Value>(setting)) {}
  /// For an enumerator such as `Rounding::llama`, which goes by its name.
  template <class Enum, std::enable_if_t<std::is_enum_v<Enum>, int> = 0>
  Attribute(std::string key, Enum choice)
      : Attribute(std::move(key), std::string(name_of(choice))) {}
  /// For a braced list of numbers, as in `{"pads", {1, 2}}`.
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Attribute(std::string key, std::initializer_list<Number> list)
      : Attribute(std::move(key),
                  std::vector<std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>>(
                      list.begin(), list.end())) {}

  friend bool operator==(const Attribute&, const Attribute&) = default;

  std::string name;
  AttributeValue value;
};

/// An operator's attributes by name, as in `{{"epsilon", 1e-5}, {"rounding", "llama"}}`. Those left
/// out take their defaults.
using Attributes = std::vector<Attribute>;

}  // namespace normfuse
