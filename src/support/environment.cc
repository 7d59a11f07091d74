#include "support/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "support/fail.h"

namespace normfuse {
namespace {

std::string_view read_trimmed(const char* name) {
  constexpr std::string_view kSpace = " \t\r\n";
  const char* raw = std::getenv(name);
  std::string_view value = raw == nullptr ? "" : raw;
  value.remove_prefix(std::min(value.find_first_not_of(kSpace), value.size()));
  return value.substr(0, value.find_last_not_of(kSpace) + 1);
}

char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

}  // namespace

std::optional<std::size_t> environment_choice(const char* name,
                                              ListView<std::string_view> choices) {
  const std::string_view value = read_trimmed(name);
  if (value.empty()) return std::nullopt;
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (std::ranges::equal(value, choices[index], {}, to_lower, to_lower)) return index;
  }
  fail(ErrorCode::invalid_environment, name, " is \"", value, "\", but must be ", join(choices));
}

std::optional<int> environment_integer(const char* name, int least, int most) {
  const std::string_view value = read_trimmed(name);
  if (value.empty()) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error != std::errc() || end != value.end() || number < least || number > most) {
    fail(ErrorCode::invalid_environment, name, " is \"", value,
         "\", but must be a whole number from ", least, " to ", most);
  }
  return number;
}

}  // namespace normfuse
