#include "support/environment.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "support/fail.h"
#include "support/text.h"

namespace normfuse {
namespace {

std::string_view read_trimmed(const char* name) {
  const char* raw = std::getenv(name);
  return trimmed(raw == nullptr ? "" : raw);
}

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

std::size_t most_kept_bytes() {
  static const auto mebibytes =
      static_cast<std::size_t>(environment_integer("NORMFUSE_KEEP_MIB", 0, 1 << 20).value_or(512));
  return mebibytes << 20;
}

}  // namespace normfuse
