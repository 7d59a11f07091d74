// The gated operators as their formulas read, with the maths library's exp and erfc.
#pragma once

#include <vector>

#include "reference/norms.h"

namespace normfuse::reference {

/// y and rstd.
std::vector<Expected> gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                                     const ConstTensorView& gamma, const Settings& settings);

/// dx, dgate and dgamma.
std::vector<Expected> gated_rms_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                                          const ConstTensorView& gate, const ConstTensorView& rstd,
                                          const ConstTensorView& gamma, const Settings& settings);

Expected gated_activation(const ConstTensorView& gate, const ConstTensorView& up,
                          const Settings& settings);

/// dgate and dup.
std::vector<Expected> gated_activation_grad(const ConstTensorView& dy, const ConstTensorView& gate,
                                            const ConstTensorView& up, const Settings& settings);

}  // namespace normfuse::reference
