#pragma once

#include <string_view>

#include "prototype/rules.h"

namespace normfuse {

/// It lasts as long as the process. An Error, listing the names, if there is none.
const OperatorRules& find_operator(std::string_view name);

}  // namespace normfuse
