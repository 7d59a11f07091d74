#include "core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "cuda/runtime.h"
#include "support/fail.h"

namespace normfuse {

void check_shape(const TensorDesc& desc, const Argument& argument, bool allow_unknown) {
  const Dims& shape = desc.shape;
  if (allow_unknown && shape.size() == 1 && shape[0] == kUnknownRank) return;
  std::int64_t bytes = element_size(desc);
  for (const std::int64_t length : shape) {
    if (length < (allow_unknown ? kUnknownLength : 0) || length > kMaxLength) {
      fail(ErrorCode::invalid_shape, argument.op, ": ", argument.name, " has shape ", shape,
           ", but a length must be 0 to ", kMaxLength,
           allow_unknown ? " or -1 (unknown), and -2 (unknown rank) must stand alone" : "");
    }
    // An empty axis does not excuse the others: rows and columns are counted apart.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(length, 1), &bytes)) {
      fail(ErrorCode::invalid_shape, argument.op, ": ", argument.name, " has shape ", shape,
           ", but its size in bytes must be below 2^63");
    }
  }
}

void check_device(const Device& device, const Argument& argument) {
  if (device == Device{}) return;
  const bool is_cuda = device.kind == DeviceKind::cuda;
  if (is_cuda && std::ranges::count(cuda::census().devices, device.index) > 0) return;
  fail(ErrorCode::unsupported, argument.op, ": ", argument.name, " is on ", device, ", but ",
       is_cuda ? cuda::census().explanation : "the CPU is cpu:0");
}

void check_on_cpu(const Device& device, const Argument& argument) {
  if (device != Device{}) {
    fail(ErrorCode::unsupported, argument.op, ": ", argument.name, " is on ", device,
         ", but must be on cpu:0");
  }
}

ByteSpan checked_span(const TensorDesc& desc, const Argument& argument) {
  if (!desc.strides.empty() && desc.strides.size() != desc.shape.size()) {
    fail(ErrorCode::invalid_layout, argument.op, ": ", argument.name, " has strides ", desc.strides,
         ", but its shape ", desc.shape, " needs one per axis, or none for row-major");
  }
  const std::int64_t element = element_size(desc);
  const std::int64_t count = count_elements(desc.shape);
  if (desc.strides.empty() || count == 0) return {0, count * element};

  ByteSpan span{0, element};
  for (std::size_t axis = 0; axis < desc.shape.size(); ++axis) {
    std::int64_t reach = 0;
    std::int64_t size = 0;
    bool overflow =
        __builtin_mul_overflow(desc.strides[axis], (desc.shape[axis] - 1) * element, &reach);
    std::int64_t& side = reach < 0 ? span.first : span.last;
    overflow = overflow || __builtin_add_overflow(side, reach, &side) ||
               __builtin_sub_overflow(span.last, span.first, &size);
    // Half the range, so that a step past the last element cannot overflow either.
    if (overflow || size > std::numeric_limits<std::int64_t>::max() / 2) {
      fail(ErrorCode::invalid_layout, argument.op, ": ", argument.name, " has shape ", desc.shape,
           " and strides ", desc.strides, ", but must span less than 2^62 bytes");
    }
  }
  return span;
}

std::int64_t element_size(const TensorDesc& desc) {
  return static_cast<std::int64_t>(size_of(desc.dtype));
}

std::int64_t count_elements(const Dims& shape, std::size_t first, std::size_t last) {
  std::int64_t count = 1;
  for (std::size_t axis = first; axis < last; ++axis) count *= shape[axis];
  return count;
}

Dims strides_of(const TensorDesc& desc) {
  if (!desc.strides.empty()) return desc.strides;
  Dims strides = desc.shape;
  std::int64_t stride = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= desc.shape[axis];
  }
  return strides;
}

bool is_dense(const TensorDesc& desc, std::size_t axes) {
  if (desc.strides.empty()) return true;
  std::int64_t expected = 1;
  for (std::size_t axis = desc.shape.size(); axis-- > desc.shape.size() - axes;) {
    if (desc.shape[axis] != 1 && desc.strides[axis] != expected) return false;
    expected *= desc.shape[axis];
  }
  return true;
}

bool has_distinct_elements(const TensorDesc& desc) {
  if (is_dense(desc, desc.shape.size())) return true;
  const std::size_t rank = desc.shape.size();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (desc.shape[axis] == 1) continue;
    const std::int64_t step = std::abs(desc.strides[axis]);
    std::int64_t reach_of_smaller = 0;
    for (std::size_t other = 0; other < rank; ++other) {
      if (other != axis && desc.shape[other] != 1 && std::abs(desc.strides[other]) <= step) {
        reach_of_smaller += std::abs(desc.strides[other]) * (desc.shape[other] - 1);
      }
    }
    if (step <= reach_of_smaller) return false;
  }
  return true;
}

bool same_placement(const TensorDesc& a, const TensorDesc& b) {
  if (size_of(a.dtype) != size_of(b.dtype) || a.shape != b.shape) return false;
  const Dims a_strides = strides_of(a);
  const Dims b_strides = strides_of(b);
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != 1 && a_strides[axis] != b_strides[axis]) return false;
  }
  return true;
}

}  // namespace normfuse
