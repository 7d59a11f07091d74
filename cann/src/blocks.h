// The memory that the runtime has handed out, kept so that accesses can be held to its bounds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "normfuse/tensor.h"

namespace normfuse::cann {

enum class BlockKind { device, host };

void* allocate_block(BlockKind kind, std::size_t size);

/// A Failure unless `start` is the start of a live block of that kind.
void free_block(BlockKind kind, void* start);

/// The bytes [first, last), counted from some address.
struct ByteRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// The bytes that a view reaches, `offset` elements from its storage's address. Empty if it is.
ByteRange range_of(const TensorDesc& desc, std::int64_t offset, std::string_view name);

/// An Error (invalid_layout) if `address` lies in a block and the range leaves it. Returns whether
/// it lies in one: memory from elsewhere has no known bounds.
bool check_within_block(const void* address, ByteRange range, std::string_view name);

/// The same for `size` bytes.
void check_bytes_within_block(const void* address, std::size_t size, std::string_view name);

/// The same, with the code invalid_workspace.
void check_workspace_within_block(const void* address, std::size_t size);

}  // namespace normfuse::cann
