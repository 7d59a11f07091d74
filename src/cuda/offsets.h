// Following a Walk on the device.
#pragma once

#include <cstdint>

#include "cuda/primitives.h"
#include "cuda/walk.h"

namespace normfuse::cuda {

/// In bytes. Out of line, since most tensors need no division, and its code is long.
[[gnu::pure]] NORMFUSE_DEVICE_OUT_OF_LINE std::int64_t offset_of(const Walk& walk,
                                                                 std::uint64_t index) {
  std::int64_t offset = 0;
  int axis = 0;
  NORMFUSE_NO_UNROLL
  for (; axis + 1 < walk.rank; ++axis) {
    const auto length = static_cast<std::uint64_t>(walk.axes[axis].length);
    offset += static_cast<std::int64_t>(index % length) * walk.axes[axis].stride_bytes;
    index /= length;
  }
  return offset + static_cast<std::int64_t>(index) * walk.axes[axis].stride_bytes;
}

}  // namespace normfuse::cuda
