#pragma once

#include <cstdint>

#include "../graph/tensor.h"

namespace ge {

using Status = uint32_t;

constexpr Status SUCCESS = 0;
/// Every failure. GEGetErrorMsg tells which it was.
constexpr Status FAILED = 0xFFFFFFFF;

}  // namespace ge
