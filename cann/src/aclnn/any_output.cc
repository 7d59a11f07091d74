#include "aclnn/any_output.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace normfuse::cann {
namespace {

// Whether each axis steps past all that the finer ones reach.
bool has_elements_apart(const TensorDesc& desc) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < desc.strides.size(); ++axis) {
    if (desc.shape[axis] > 1) axes.emplace_back(std::abs(desc.strides[axis]), desc.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t reach = 0;
  for (const auto& [stride, length] : axes) {
    if (stride <= reach) return false;
    reach += stride * (length - 1);
  }
  return true;
}

// From that axis on. Returns where `from` has got to.
const std::byte* scatter(const std::byte* from, std::byte* to, const TensorDesc& desc,
                         std::size_t axis) {
  const auto size = static_cast<std::int64_t>(size_of(desc.dtype));
  const std::size_t rank = desc.shape.size();
  if (axis == rank || (axis + 1 == rank && desc.strides[axis] == 1)) {
    const std::int64_t bytes = size * (axis == rank ? 1 : desc.shape[axis]);
    std::memcpy(to, from, bytes);
    return from + bytes;
  }
  for (std::int64_t i = 0; i < desc.shape[axis]; ++i)
    from = scatter(from, to + i * desc.strides[axis] * size, desc, axis + 1);
  return from;
}

}  // namespace

bool is_contiguous(const TensorDesc& desc) { return desc.strides.empty(); }

void write_output(Call& call, Call::Operand output, bool is_direct,
                  const std::function<void(Call::Operand)>& write) {
  if (is_direct) return write(output);
  TensorDesc desc = call.checked_desc(output);
  const Call::Operand dense = call.scratch(desc.dtype, desc.shape);
  write(dense);
  if (count_elements(desc.shape) == 0) return;
  if (!has_elements_apart(desc)) {
    fail(ErrorCode::invalid_layout, call.name_of(output), " has shape ", desc.shape,
         " and strides ", desc.strides, ", but its elements must lie apart");
  }
  desc.strides = strides_of(desc);
  call.step(
      [desc](InputData from, OutputData to) {
        scatter(static_cast<const std::byte*>(from[0]), static_cast<std::byte*>(to[0]), desc, 0);
      },
      {dense}, {output});
}

}  // namespace normfuse::cann
