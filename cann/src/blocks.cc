#include "blocks.h"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "acl/acl_base.h"
#include "errors.h"
#include "support/fork.h"

namespace normfuse::cann {
namespace {

// ggml counts on it.
constexpr std::size_t kBlockAlignment = 128;

struct Block {
  BlockKind kind;
  /// As asked for. The memory is longer, as on the device, but the rest is not the program's.
  std::int64_t size;
  /// The block starts at its first aligned byte.
  Tensor memory;
};

struct Blocks {
  ForkSafeMutex mutex;
  std::map<std::uintptr_t, Block> by_start;
};

// Never destroyed, since programs free memory in their static destructors.
Blocks& blocks() {
  static auto* const all = new Blocks;
  return *all;
}

std::string_view allocator_of(BlockKind kind) {
  return kind == BlockKind::device ? "aclrtMalloc" : "aclrtMallocHost";
}

// Rounded up to 32 bytes, with 32 to spare and room to align it. An axis is too short for the
// largest sizes.
Tensor padded_memory(std::size_t size) {
  const std::size_t unit = size < (std::size_t{1} << 35) ? 32 : 1 << 20;
  const std::size_t units = (size - 1) / unit + 2 + kBlockAlignment / unit;
  if (units > kMaxLength) fail(ErrorCode::out_of_memory, "no memory for ", size, " bytes");
  return {DType::uint8, {static_cast<std::int64_t>(units), static_cast<std::int64_t>(unit)}};
}

}  // namespace

void* allocate_block(BlockKind kind, std::size_t size) {
  if (size == 0) fail(ErrorCode::invalid_argument, "size is 0, but must be positive");
  Block block{kind, static_cast<std::int64_t>(size), padded_memory(size)};
  void* start = block.memory.data();
  std::size_t room = block.memory.size_bytes();
  std::align(kBlockAlignment, size, start, room);
  const std::lock_guard lock(blocks().mutex);
  blocks().by_start.emplace(reinterpret_cast<std::uintptr_t>(start), std::move(block));
  return start;
}

void free_block(BlockKind kind, void* start) {
  Tensor freed_after_unlocking;
  const std::lock_guard lock(blocks().mutex);
  const auto found = blocks().by_start.find(reinterpret_cast<std::uintptr_t>(start));
  if (found == blocks().by_start.end()) {
    refuse(ACL_ERROR_RT_MEMORY_FREE, "the pointer has been freed already, or is not one that ",
           allocator_of(kind), " returned");
  }
  if (found->second.kind != kind) {
    refuse(ACL_ERROR_RT_MEMORY_FREE, "the pointer is from ", allocator_of(found->second.kind),
           ", but must be from ", allocator_of(kind));
  }
  freed_after_unlocking = std::move(found->second.memory);
  blocks().by_start.erase(found);
}

ByteRange range_of(const TensorDesc& desc, std::int64_t offset, std::string_view name) {
  if (std::ranges::find(desc.shape, 0) != desc.shape.end()) return {};
  // Wide enough for eight products of a length and a stride, so one check at the end will do.
  __extension__ using Wide = __int128;
  Wide first = offset;
  Wide last = Wide{offset} + 1;
  Wide dense_stride = 1;
  for (std::size_t axis = desc.shape.size(); axis-- > 0;) {
    const Wide stride = desc.strides.empty() ? dense_stride : desc.strides[axis];
    (stride < 0 ? first : last) += stride * (desc.shape[axis] - 1);
    dense_stride *= desc.shape[axis];
  }
  first *= size_of(desc.dtype);
  last *= size_of(desc.dtype);
  constexpr Wide kLimit = Wide{1} << 62;
  if (first < -kLimit || last > kLimit) {
    fail(ErrorCode::invalid_layout, name, " has offset ", offset, " and shape ", desc.shape,
         ", but must end within 2^62 bytes");
  }
  return {static_cast<std::int64_t>(first), static_cast<std::int64_t>(last)};
}

bool check_within_block(const void* address, ByteRange range, std::string_view name) {
  const auto key = reinterpret_cast<std::uintptr_t>(address);
  const std::lock_guard lock(blocks().mutex);
  auto found = blocks().by_start.upper_bound(key);
  if (found == blocks().by_start.begin()) return false;
  const auto& [start, block] = *--found;
  if (key - reinterpret_cast<std::uintptr_t>(block.memory.data()) >= block.memory.size_bytes())
    return false;
  const auto position = static_cast<std::int64_t>(key - start);
  if (range.first < range.last &&
      (position + range.first < 0 || position + range.last > block.size)) {
    fail(ErrorCode::invalid_layout, name, " covers bytes ", position + range.first, " to ",
         position + range.last, " of its ", allocator_of(block.kind), " block, which has ",
         block.size);
  }
  return true;
}

void check_bytes_within_block(const void* address, std::size_t size, std::string_view name) {
  if (size > std::size_t{1} << 62) {
    fail(ErrorCode::invalid_layout, name, " has ", size, " bytes, but must have at most 2^62");
  }
  check_within_block(address, {0, static_cast<std::int64_t>(size)}, name);
}

void check_workspace_within_block(const void* address, std::size_t size) {
  try {
    check_bytes_within_block(address, size, "workspace");
  } catch (const Error& error) {
    fail(ErrorCode::invalid_workspace, error.what());
  }
}

}  // namespace normfuse::cann
