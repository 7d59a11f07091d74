#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"

namespace normfuse::cpu {

enum NonFinite : unsigned { kPlusInf = 1, kMinusInf = 2, kNan = 4 };

/// Returns the kinds of NonFinite among some values. A NaN may hide an Inf.
using NonFiniteScan = unsigned (*)(const std::byte* values, std::int64_t count);

NonFiniteScan find_non_finite_scan(const Target& target, DType dtype);

}  // namespace normfuse::cpu
