#include "cuda/walk.h"

#include "cpu/layouts/strided_walk.h"
#include "support/inline_vector.h"

namespace normfuse::cuda {

Walk walk_of(const TensorDesc& desc, const Dims& shape, std::span<const std::size_t> axes) {
  Walk walk;
  int rank = 0;
  for (const std::size_t index : axes) {
    const Walk::Axis axis{shape[index], cpu::broadcast_stride_bytes(desc, shape.size() - index)};
    Walk::Axis* inner = rank > 0 ? &walk.axes[rank - 1] : nullptr;
    if (inner != nullptr && axis.stride_bytes == inner->stride_bytes * inner->length) {
      inner->length *= axis.length;
    } else {
      walk.axes[rank++] = axis;
      walk.rank = rank;
    }
  }
  return walk;
}

Walk walk_of(const TensorDesc& desc) {
  InlineVector<std::size_t, kMaxRank> axes;
  // The strides of an empty tensor mean nothing, and may be anything.
  for (std::size_t axis = count_elements(desc.shape) > 0 ? desc.shape.size() : 0; axis-- > 0;) {
    if (desc.shape[axis] != 1) axes.push_back(axis);
  }
  return walk_of(desc, desc.shape, axes);
}

}  // namespace normfuse::cuda
