#include "settings.h"

#include <atomic>
#include <vector>

#include "support/environment.h"

namespace normfuse::cann {
namespace {

std::atomic<Settings> current;
std::atomic<bool> is_loaded = false;

// The first enumerator is the default.
template <class Enum>
Enum read_choice(const char* variable, Enum last) {
  std::vector<std::string_view> names;
  for (int i = 0; i <= static_cast<int>(last); ++i) names.push_back(name_of(static_cast<Enum>(i)));
  return static_cast<Enum>(environment_choice(variable, names).value_or(0));
}

}  // namespace

Settings settings() {
  if (!is_loaded) reload_settings();
  return current;
}

void reload_settings() {
  // After a bad value every call fails, rather than go on with what was read before.
  is_loaded = false;
  current = Settings{read_choice("NORMFUSE_SOC", Product::kirin9030),
                     read_choice("NORMFUSE_ROUNDING", Rounding::once)};
  is_loaded = true;
}

}  // namespace normfuse::cann
