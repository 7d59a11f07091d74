#pragma once

#include <cstdint>

#include "normfuse/tensor.h"

namespace normfuse::cann {

/// Whether two views, neither empty, have a byte in common. One may lie in the other's gaps.
/// b's first element is `distance` bytes after a's.
bool share_a_byte(const TensorDesc& a, const TensorDesc& b, std::int64_t distance);

}  // namespace normfuse::cann
