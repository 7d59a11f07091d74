// The gated operators as their formulas read, with the maths library's exp and erfc.
#pragma once

#include <vector>

#include "reference/norms.h"

namespace normfuse::reference {

/// y and rstd.
std::vector<Expected> gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                                     const ConstTensorView& gamma, const Settings& settings);

}  // namespace normfuse::reference
