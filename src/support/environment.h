// Reading NORMFUSE_* variables. Unset and empty are alike; case and outer spaces do not count.
// A bad value is an Error that lists the good ones.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "normfuse/list_view.h"

namespace normfuse {

/// The index of the choice that the variable names.
std::optional<std::size_t> environment_choice(const char* name, ListView<std::string_view> choices);

std::optional<int> environment_integer(const char* name, int least, int most);

/// NORMFUSE_KEEP_MIB, read once.
std::size_t most_kept_bytes();

}  // namespace normfuse
