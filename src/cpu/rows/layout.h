// Finding rows in strided tensors.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/rows/tile.h"
#include "normfuse/tensor.h"
#include "support/inline_vector.h"

namespace normfuse::cpu {

/// The leading axes of all operands, merged wherever every one of them allows it.
class RowLayout {
 public:
  explicit RowLayout(const OperandTable& operands);

  /// The rows from `first` on that lie evenly spaced, up to `last`.
  Tile run_at(const Addresses& base, std::int64_t first, std::int64_t last) const;

  bool is_evenly_spaced() const { return axes_.size() == 1; }

 private:
  struct Axis {
    std::int64_t length;
    std::array<std::int64_t, kMostOperands> stride_bytes;
  };

  InlineVector<Axis, kMaxRank> axes_;  // Innermost first; never empty.
  std::int64_t cols_;
  std::size_t odd_plane_;
};

/// Copies `count` elements of a row that is not dense, from column `first` on, to `dense`.
void gather(const TensorDesc& desc, std::size_t row_axes, const std::byte* row, std::int64_t first,
            std::int64_t count, std::byte* dense);

}  // namespace normfuse::cpu
