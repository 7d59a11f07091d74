#include "cuda/walk.h"

#include "core/layout.h"

namespace normfuse::cuda {

Walk walk_of(const TensorDesc& desc, std::size_t skipped_axes) {
  // The strides of an empty tensor mean nothing, and may be anything.
  if (desc.shape.size() <= skipped_axes || count_elements(desc.shape) == 0) return {};
  const Dims strides = strides_of(desc);
  Walk walk;
  int rank = 0;
  for (std::size_t index = desc.shape.size() - skipped_axes; index-- > 0;) {
    if (desc.shape[index] == 1) continue;
    const Walk::Axis axis{desc.shape[index], strides[index] * element_size(desc)};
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

}  // namespace normfuse::cuda
