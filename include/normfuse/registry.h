// The operators that calls can name. All of this is thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "normfuse/export.h"
#include "normfuse/prototype.h"

namespace normfuse {

/// Adds an operator for the life of the process. A faulty prototype, or a name that is taken, is an
/// Error that changes nothing. No built-in operator will ever have an underscore in its name.
NORMFUSE_API void register_operator(const Prototype& prototype);

/// Their names, the built-in ones first.
NORMFUSE_API std::vector<std::string_view> operators();

/// The operator's arguments and rules, with an entry per product and dtype, as JSON.
NORMFUSE_API std::string manifest(std::string_view op);

}  // namespace normfuse
