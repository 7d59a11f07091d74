// The library's limits, for front ends that must stay within them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "normfuse/dims.h"

namespace normfuse {

inline constexpr int kMaxThreads = 1024;
/// Of the memory of large tensors.
inline constexpr std::size_t kMostKeptBlocks = 32;

/// The shape of a uint8 tensor with at least so many bytes, which may be too many for one axis.
inline Dims shape_for_bytes(std::size_t bytes) {
  const auto blocks = static_cast<std::int64_t>(bytes / 1024 + 1);
  const std::int64_t groups = blocks / kMaxLength + 1;
  return {groups, (blocks - 1) / groups + 1, 1024};
}

}  // namespace normfuse
