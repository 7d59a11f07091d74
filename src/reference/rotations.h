// Rotary position embedding as its formula reads.
#pragma once

#include <vector>

#include "reference/norms.h"

namespace normfuse::reference {

Expected rope(const ConstTensorView& x, const ConstTensorView& cos, const ConstTensorView& sin,
              const Settings& settings);

Expected rope_grad(const ConstTensorView& dy, const ConstTensorView& cos,
                   const ConstTensorView& sin, const Settings& settings);

/// y and rstd.
std::vector<Expected> rms_norm_rope(const ConstTensorView& x, const ConstTensorView& gamma,
                                    const ConstTensorView& cos, const ConstTensorView& sin,
                                    const Settings& settings);

}  // namespace normfuse::reference
