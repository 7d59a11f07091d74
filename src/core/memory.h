// The memory of tensors.
#pragma once

#include <cstddef>

namespace normfuse {

/// From this size on, memory is on huge pages and is kept for reuse.
inline constexpr std::size_t kLargeBytes = std::size_t{4} << 20;

/// At least 64-byte aligned. Null if there is none.
void* allocate(std::size_t bytes);
/// `bytes` is what was asked for.
void deallocate(void* memory, std::size_t bytes) noexcept;

}  // namespace normfuse
