#pragma once

#include <concepts>
#include <initializer_list>
#include <span>

namespace normfuse {

/// A parameter that takes a braced list or any contiguous container. It owns nothing, so do not
/// keep one in a variable.
template <class T>
class ListView : public std::span<const T> {
 public:
  constexpr ListView() = default;
  constexpr ListView(std::initializer_list<T> items)
      : std::span<const T>(items.begin(), items.size()) {}
  template <class Container>
      constexpr ListView(
          const Container& items) requires std::constructible_from < std::span<const T>,
  const Container& > : std::span<const T>(items) {}
};

}  // namespace normfuse
