// Where a tensor's elements lie.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "normfuse/tensor.h"

namespace normfuse {

/// Names a tensor in messages, as "AddRmsNormCast: gamma".
struct Argument {
  std::string_view op;
  std::string_view name;
};

/// The bytes [first, last) that hold a tensor, relative to its address. Empty for no elements.
struct ByteSpan {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

inline bool is_absent(const TensorDesc& desc) { return desc.dtype == DType::none; }

/// Refuses lengths out of range, and a size that overflows.
void check_shape(const TensorDesc& desc, const Argument& argument, bool allow_unknown);

/// Refuses a device that this build cannot serve.
void check_device(const Device& device, const Argument& argument);
void check_on_cpu(const Device& device, const Argument& argument);

/// Refuses strides that do not fit the shape or whose span overflows. Needs a checked shape.
ByteSpan checked_span(const TensorDesc& desc, const Argument& argument);

// The rest need a desc that passed those checks.

/// In bytes, as the signed type that strides have.
std::int64_t element_size(const TensorDesc& desc);

/// Of its elements, without gaps.
inline std::uint64_t size_bytes(const TensorDesc& desc) {
  return count_elements(desc.shape) * size_of(desc.dtype);
}

/// The product of the lengths of the axes [first, last).
std::int64_t count_elements(const Dims& shape, std::size_t first, std::size_t last);

/// Whether the last `axes` axes are row-major without gaps.
bool is_dense(const TensorDesc& desc, std::size_t axes);

/// True when each axis steps over all the smaller ones, as in any slice or transpose of a dense
/// tensor. That proves that no two elements share an address.
bool has_distinct_elements(const TensorDesc& desc);

/// Whether, from one address, both put each element in the same bytes.
bool same_placement(const TensorDesc& a, const TensorDesc& b);

}  // namespace normfuse
