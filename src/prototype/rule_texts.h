// A port's rules in words, as in "x1's or float32".
#pragma once

#include <string>

#include "prototype/rules.h"

namespace normfuse {

std::string dtype_text(const PortRules& port);
std::string format_text(const PortRules& port);
std::string shape_text(const OperatorRules& op, const PortRules& port);

}  // namespace normfuse
