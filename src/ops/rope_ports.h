// The ports and attributes that the rotations have in common.
#pragma once

#include <cstddef>
#include <string>

#include "normfuse/prototype.h"

namespace normfuse {

/// The input that is turned.
Port heads(std::string name, std::string description);

/// Adds the inputs cos and sin for the input `x`, the attributes `style` and `rotary_dim`, and the
/// rules for their shapes.
Prototype with_angles(Prototype prototype, const std::string& x);

/// `rotary_dim`, or else the last length of x.
std::int64_t turned_cols(const Signature& call, const Dims& x);

}  // namespace normfuse
