// Building messages and throwing them.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

#include "normfuse/dims.h"
#include "normfuse/error.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// The text of a string, a number, a shape, a device or a named enumerator, whatever the locale.
template <class T>
std::string text_of(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::same_as<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
  } else if constexpr (std::same_as<T, Dims>) {
    return to_string(value);
  } else if constexpr (std::same_as<T, Device>) {
    return text_of(value.kind) + ":" + text_of(value.index);
  } else {
    return std::string(value);
  }
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  ((text += text_of(parts)), ...);
  return text;
}

/// "a, b or c".
template <class Items>
std::string join(const Items& items, std::string_view before_last = " or ") {
  std::string text;
  std::size_t index = 0;
  for (const auto& item : items) {
    if (index > 0) text += index + 1 == std::size(items) ? before_last : ", ";
    text += text_of(item);
    ++index;
  }
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, concat(parts...));
}

/// Runs `body`, and puts `subject` before the message of any Error. A function as the subject is
/// called only then.
template <class Subject, class Body>
auto concerning(const Subject& subject, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    if constexpr (std::invocable<Subject>) {
      fail(error.code(), subject(), ": ", error.what());
    } else {
      fail(error.code(), subject, ": ", error.what());
    }
  }
}

}  // namespace normfuse
