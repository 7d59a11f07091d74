// The norms as their formulas read: float64, with the operators' rounding points.
#pragma once

#include <vector>

#include "normfuse/norms.h"
#include "reference/accuracy.h"

namespace normfuse::reference {

/// y1, y2, rstd and x. The arguments must be valid.
std::vector<Expected> add_rms_norm_cast(const ConstTensorView& x1, const ConstTensorView& x2,
                                        const ConstTensorView& gamma,
                                        const AddRmsNormOptions& options);

}  // namespace normfuse::reference
