// Quantize, on values that may themselves be off by their bounds.
#pragma once

#include <vector>

#include "reference/norms.h"

namespace normfuse::reference {

/// For Quantize and the operators that end in it.
std::vector<Expected> evaluate_quantised(std::string_view op, ListView<ConstTensorView> in,
                                         const Settings& settings);

}  // namespace normfuse::reference
