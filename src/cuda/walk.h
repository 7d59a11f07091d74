// Finding the nth row or element of a strided tensor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "normfuse/tensor.h"

namespace normfuse::cuda {

/// A tensor's axes, innermost first, merged wherever their strides allow it.
struct Walk {
  struct Axis {
    std::int64_t length;
    std::int64_t stride_bytes;
  };

  /// Whether every stride from that axis on is a multiple of 16 bytes.
  constexpr bool keeps_alignment(int first_axis = 0) const {
    for (int axis = first_axis; axis < rank; ++axis) {
      if (axes[axis].stride_bytes % 16 != 0) return false;
    }
    return true;
  }

  int rank = 1;
  std::array<Axis, kMaxRank> axes{};
};

/// Over all but the last `skipped_axes`. Without any axis, every index has the offset 0.
Walk walk_of(const TensorDesc& desc, std::size_t skipped_axes);

}  // namespace normfuse::cuda
