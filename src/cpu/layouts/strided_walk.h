// Finding the elements of strided, broadcast inputs, in the order of a row-major output.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "normfuse/list_view.h"
#include "normfuse/tensor.h"
#include "support/inline_vector.h"

namespace normfuse::cpu {

/// The axes of up to three inputs, merged wherever every one of them allows it.
class StridedWalk {
 public:
  static constexpr std::size_t kMostInputs = 3;
  /// In bytes, for each input.
  using Offsets = std::array<std::int64_t, kMostInputs>;

  /// The inputs broadcast to `shape`. Its last `skipped_axes` are no part of the walk.
  StridedWalk(const Dims& shape, ListView<TensorDesc> inputs, std::size_t skipped_axes = 0);

  std::int64_t count() const { return count_; }
  /// A run is the elements along the innermost axis.
  std::int64_t run_length() const { return axes_[0].length; }
  const Offsets& run_strides() const { return axes_[0].strides; }

  /// A place in the walk.
  class Cursor {
   public:
    Cursor(const StridedWalk& walk, std::int64_t position);

    const Offsets& offsets() const { return offsets_; }
    std::int64_t left_in_run() const { return walk_->run_length() - indices_[0]; }

    /// By at most `left_in_run()`.
    void advance(std::int64_t count) {
      for (std::size_t axis = 0;; count = 1) {
        const auto& [length, strides] = walk_->axes_[axis];
        const bool wraps = indices_[axis] + count == length;
        const std::int64_t step = wraps ? -indices_[axis] : count;
        indices_[axis] += step;
        for (std::size_t i = 0; i < kMostInputs; ++i) offsets_[i] += step * strides[i];
        if (!wraps || ++axis == walk_->axes_.size()) return;
      }
    }

   private:
    const StridedWalk* walk_;
    std::array<std::int64_t, kMaxRank> indices_{};
    Offsets offsets_{};
  };

 private:
  struct Axis {
    std::int64_t length;
    Offsets strides;
  };

  InlineVector<Axis, kMaxRank> axes_;  // Innermost first; never empty.
  std::int64_t count_;
};

/// Along the axis that is `from_end` from the end; 0 where a tensor lacks it, or has 1 there.
std::int64_t broadcast_stride_bytes(const TensorDesc& desc, std::size_t from_end);

/// Copies `count` elements of `size` bytes that lie `stride_bytes` apart.
void copy_strided(const std::byte* from, std::int64_t stride_bytes, std::size_t size,
                  std::int64_t count, std::byte* dense);

}  // namespace normfuse::cpu
