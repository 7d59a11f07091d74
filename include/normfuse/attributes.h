#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse {

namespace detail {
struct AttributeAccess;
}  // namespace detail

/// A number, a bool, a string, a list of numbers or a tensor. Integers are also taken where floats
/// are expected. A plan keeps a tensor alive, and relies on it not to change.
class AttributeValue {
  template <class Number>
  using List = std::vector<std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>>;

 public:
  /// `{}` is an empty list.
  AttributeValue() : held_(List<int>()) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> AttributeValue(Number number) {
    if constexpr (std::is_same_v<Number, bool>) {
      held_.emplace<bool>(number);
    } else if constexpr (std::is_floating_point_v<Number>) {
      held_.emplace<double>(number);
    } else if (number > 0 && static_cast<std::int64_t>(number) < 0) {
      held_.emplace<double>(static_cast<double>(number));
    } else {
      held_.emplace<std::int64_t>(static_cast<std::int64_t>(number));
    }
  }
  template <std::convertible_to<std::string_view> Text>
  AttributeValue(const Text& text)
      : held_(std::in_place_type<std::string>, std::string_view(text)) {}
  /// For an enumerator such as `Rounding::llama`, which goes by its name.
  template <class Enum>
  requires std::is_enum_v<Enum> AttributeValue(Enum choice) : AttributeValue(name_of(choice)) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> AttributeValue(std::initializer_list<Number> list)
      : held_(List<Number>(list.begin(), list.end())) {}
  template <class Number>
  requires std::is_arithmetic_v<Number> AttributeValue(const std::vector<Number>& list)
      : held_(List<Number>(list.begin(), list.end())) {}
  AttributeValue(const Dims& list) : held_(List<int>(list.begin(), list.end())) {}
  template <std::convertible_to<std::shared_ptr<const Tensor>> Pointer>
  AttributeValue(const Pointer& tensor) : held_(std::shared_ptr<const Tensor>(tensor)) {}

  /// Null unless it is a T: `std::int64_t`, `double`, a `std::vector` of either, `bool`,
  /// `std::string` or `std::shared_ptr<const Tensor>`.
  template <class T>
  const T* get_if() const noexcept {
    return std::get_if<T>(&held_);
  }

  friend bool operator==(const AttributeValue&, const AttributeValue&) = default;

 private:
  friend struct detail::AttributeAccess;
  std::variant<std::int64_t, double, bool, std::string, std::vector<std::int64_t>,
               std::vector<double>, std::shared_ptr<const Tensor>>
      held_;
};

struct Attribute {
  // Not an aggregate, so that `{{"epsilon", 1e-5}}` has only one reading. The default serves a
  // braced list.
  template <std::convertible_to<AttributeValue> Value = AttributeValue>
  // NOLINTNEXTLINE(modernize-pass-by-value): GCC 12 sees uninitialised reads in moving a variant
  Attribute(std::string key, const Value& setting) : name(std::move(key)), value(setting) {}

  friend bool operator==(const Attribute&, const Attribute&) = default;

  std::string name;
  AttributeValue value;
};

/// An operator's attributes by name, as in `{{"epsilon", 1e-5}, {"rounding", "llama"}}`. Those left
/// out take their defaults.
using Attributes = std::vector<Attribute>;

}  // namespace normfuse
