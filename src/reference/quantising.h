// Quantize, on values that may themselves be off by their bounds.
#pragma once

#include <vector>

#include "normfuse/quantize.h"
#include "reference/norms.h"

namespace normfuse::reference {

/// q and scale, for values of that shape.
std::vector<Expected> quantise(const Expected& values, const Dims& shape,
                               const Calibration& calibration, const Settings& settings);

/// For Quantize and the operators that end in it.
std::vector<Expected> evaluate_quantised(std::string_view op, ListView<ConstTensorView> in,
                                         const Settings& settings);

}  // namespace normfuse::reference
