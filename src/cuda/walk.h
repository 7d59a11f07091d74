// Finding the nth row or element of a strided tensor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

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

/// Over those axes of `shape`, innermost first, to which the tensor is broadcast. Without any,
/// every index has the offset 0.
Walk walk_of(const TensorDesc& desc, const Dims& shape, std::span<const std::size_t> axes);
/// Over its elements.
Walk walk_of(const TensorDesc& desc);

}  // namespace normfuse::cuda
