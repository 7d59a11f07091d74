#include "cpu/rows/layout.h"

#include <algorithm>

#include "core/layout.h"
#include "cpu/layouts/strided_walk.h"
#include "cpu/rows/weight_sums.h"

namespace normfuse::cpu {

RowLayout::RowLayout(const OperandTable& operands)
    : cols_(operands.cols), odd_plane_(WeightSums::odd_plane(operands.dtype, cols_)) {
  const auto& descs = operands.descs;
  const Dims& shape = descs[operands.lead]->shape;
  for (const std::size_t index : operands.walk) {
    Axis axis{shape[index], {}};
    bool merges = !axes_.empty();
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
      if (descs[operand] != nullptr && operands.extents[operand] != Extent::summed) {
        axis.stride_bytes[operand] = broadcast_stride_bytes(*descs[operand], shape.size() - index);
      }
      merges = merges && axis.stride_bytes[operand] ==
                             axes_.back().stride_bytes[operand] * axes_.back().length;
    }
    if (merges) {
      axes_.back().length *= axis.length;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {}});
}

Tile RowLayout::run_at(const Addresses& base, std::int64_t first, std::int64_t last) const {
  const Axis& inner = axes_[0];
  // Member by member, since GCC would clear all of it first, with a slow string instruction.
  Tile run;
  run.data = base;
  run.row_stride = inner.stride_bytes;
  run.rows = std::min(inner.length, last - first);
  run.cols = cols_;
  run.odd_plane = odd_plane_;
  run.x_home = {};
  run.next = {};
  run.is_written_in_reverse = false;
  run.code_weights = nullptr;
  std::int64_t rest = first;
  for (const Axis* axis = axes_.begin(); rest != 0; ++axis) {
    const std::int64_t index = rest % axis->length;
    rest /= axis->length;
    if (axis == &inner) run.rows = std::min(run.rows, inner.length - index);
    for (std::size_t operand = 0; operand < kMostOperands; ++operand) {
      run.data[operand] += index * axis->stride_bytes[operand];
    }
  }
  return run;
}

void gather(const TensorDesc& desc, std::size_t row_axes, const std::byte* row, std::int64_t first,
            std::int64_t count, std::byte* dense) {
  const auto size = static_cast<std::int64_t>(size_of(desc.dtype));
  const std::size_t rank = desc.shape.size();
  const std::int64_t inner = desc.shape[rank - 1];
  for (std::int64_t done = 0; done < count;) {
    std::int64_t offset = 0;
    std::int64_t rest = first + done;
    const std::int64_t piece = std::min(inner - rest % inner, count - done);
    for (std::size_t axis = rank; axis-- > rank - row_axes; rest /= desc.shape[axis]) {
      offset += rest % desc.shape[axis] * desc.strides[axis];
    }
    copy_strided(row + offset * size, broadcast_stride_bytes(desc, 1), size, piece,
                 dense + done * size);
    done += piece;
  }
}

}  // namespace normfuse::cpu
