// What an operator gains when its result is quantised.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "normfuse/prototype.h"

namespace normfuse {

inline constexpr std::array<std::string_view, 3> kCalibrationPorts{"smooth", "fixed_scale",
                                                                   "zero_point"};

/// Adds Quantize's inputs, outputs and attributes after those that it has. `x` is its input in
/// rows. The output q takes the place of its formula's first result.
Prototype quantised(const std::string& x, Prototype prototype);

/// How many columns share a scale.
std::int64_t group_cols(const Signature& call);

}  // namespace normfuse
