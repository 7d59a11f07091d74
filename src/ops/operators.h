// The built-in operators, a file each.
#pragma once

#include <string_view>

#include "prototype/prototype.h"

namespace normfuse {

Prototype declare_add_rms_norm_cast();

/// An Error, listing the names, if there is none.
const Prototype& find_prototype(std::string_view name);

}  // namespace normfuse
