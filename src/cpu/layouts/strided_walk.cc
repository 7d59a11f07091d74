#include "cpu/layouts/strided_walk.h"

#include <cstring>

#include "core/layout.h"

namespace normfuse::cpu {
namespace {

template <class T>
void copy_elements(const std::byte* from, std::int64_t stride_bytes, std::int64_t count,
                   std::byte* dense) {
  T element;
  // Apart, so that the compiler makes vector code of it.
  if (stride_bytes == 0) {
    std::memcpy(&element, from, sizeof(T));
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(dense + i * sizeof(T), &element, sizeof(T));
    return;
  }
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(dense + i * sizeof(T), from + i * stride_bytes, sizeof(T));
}

}  // namespace

StridedWalk::StridedWalk(const Dims& shape, ListView<TensorDesc> inputs, std::size_t skipped_axes)
    : count_(count_elements(shape) == 0 ? 0
                                        : count_elements(shape, 0, shape.size() - skipped_axes)) {
  // The strides of an empty tensor mean nothing, and may be anything.
  for (std::size_t from_end = skipped_axes + 1; count_ > 0 && from_end <= shape.size();
       ++from_end) {
    Axis axis{shape[shape.size() - from_end], {}};
    if (axis.length == 1) continue;
    bool merges = !axes_.empty();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      axis.strides[i] = broadcast_stride_bytes(inputs[i], from_end);
      merges = merges && axis.strides[i] == axes_.back().strides[i] * axes_.back().length;
    }
    if (merges) {
      axes_.back().length *= axis.length;
    } else {
      axes_.push_back(axis);
    }
  }
  if (axes_.empty()) axes_.push_back({1, {}});
}

StridedWalk::Cursor::Cursor(const StridedWalk& walk, std::int64_t position) : walk_(&walk) {
  for (std::size_t axis = 0; position != 0; position /= walk.axes_[axis++].length) {
    indices_[axis] = position % walk.axes_[axis].length;
    for (std::size_t i = 0; i < kMostInputs; ++i)
      offsets_[i] += indices_[axis] * walk.axes_[axis].strides[i];
  }
}

std::int64_t broadcast_stride_bytes(const TensorDesc& desc, std::size_t from_end) {
  const std::size_t rank = desc.shape.size();
  if (from_end > rank || desc.shape[rank - from_end] == 1) return 0;
  const std::int64_t stride = desc.strides.empty()
                                  ? count_elements(desc.shape, rank - from_end + 1, rank)
                                  : desc.strides[rank - from_end];
  return stride * static_cast<std::int64_t>(size_of(desc.dtype));
}

void copy_strided(const std::byte* from, std::int64_t stride_bytes, std::size_t size,
                  std::int64_t count, std::byte* dense) {
  if (stride_bytes == static_cast<std::int64_t>(size)) {
    std::memcpy(dense, from, count * size);
    return;
  }
  const auto copy = size == 1   ? copy_elements<std::uint8_t>
                    : size == 2 ? copy_elements<std::uint16_t>
                    : size == 4 ? copy_elements<std::uint32_t>
                                : copy_elements<std::uint64_t>;
  copy(from, stride_bytes, count, dense);
}

}  // namespace normfuse::cpu
