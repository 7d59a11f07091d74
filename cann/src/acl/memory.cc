// Device memory is host memory, so a copy's direction and an allocation's policy only have to be
// valid.
#include <cstring>
#include <fstream>
#include <string>

#include "acl/acl_rt.h"
#include "acl/capture.h"
#include "acl/streams.h"
#include "blocks.h"
#include "errors.h"

namespace normfuse::cann {
namespace {

void allocate(void** pointer, std::string_view name, BlockKind kind, std::size_t size) {
  required(pointer, name);
  *pointer = allocate_block(kind, size);
}

void allocate_on_device(void** pointer, std::size_t size, int policy) {
  constexpr int kFlags = ACL_MEM_TYPE_LOW_BAND_WIDTH | ACL_MEM_TYPE_HIGH_BAND_WIDTH |
                         ACL_MEM_ACCESS_USER_SPACE_READONLY;
  if (policy < 0 || (policy & ~kFlags) > ACL_MEM_MALLOC_HUGE1G_ONLY_P2P) {
    refuse(ACL_ERROR_INVALID_PARAM, "policy is ", policy, ", but must be an aclrtMemMallocPolicy");
  }
  allocate(pointer, "devPtr", BlockKind::device, size);
}

void check_room(std::size_t count, std::size_t room, std::string_view room_name) {
  if (count > room) {
    refuse(ACL_ERROR_INVALID_PARAM, "count is ", count, ", but ", room_name, " is only ", room);
  }
}

void copy(void* to, std::size_t room, const void* from, std::size_t count, int kind,
          aclrtStream stream) {
  check_stream(stream);
  if (kind < ACL_MEMCPY_HOST_TO_HOST || kind > ACL_MEMCPY_DEFAULT) {
    refuse(ACL_ERROR_INVALID_PARAM, "kind is ", kind, ", but must be an aclrtMemcpyKind, 0 to 4");
  }
  check_room(count, room, "destMax");
  if (count == 0) return;
  check_bytes_within_block(required(to, "dst"), count, "dst");
  check_bytes_within_block(required(from, "src"), count, "src");
  const auto is_pageable = [](const void* address) { return !check_within_block(address, {}, ""); };
  if (kind != ACL_MEMCPY_DEVICE_TO_DEVICE && (is_pageable(to) || is_pageable(from)))
    forbid_as_unsafe("a copy with host memory that is not from aclrtMallocHost");
  enqueue(stream, [=] { std::memmove(to, from, count); });
}

void fill(void* to, std::size_t room, std::int32_t value, std::size_t count, aclrtStream stream) {
  check_stream(stream);
  check_room(count, room, "maxCount");
  if (count == 0) return;
  check_bytes_within_block(required(to, "devPtr"), count, "devPtr");
  enqueue(stream, [=] { std::memset(to, value, count); });
}

std::size_t read_meminfo(std::string_view field) {
  std::ifstream file("/proc/meminfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(field)) return std::stoull(line.substr(field.size())) << 10;
  }
  refuse(ACL_ERROR_INTERNAL_ERROR, "/proc/meminfo has no ", field);
}

}  // namespace
}  // namespace normfuse::cann

using namespace normfuse::cann;

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return runtime_call(__func__, [&] { allocate_on_device(devPtr, size, policy); });
}

aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return runtime_call(__func__, [&] { allocate_on_device(devPtr, size, policy); });
}

aclError aclrtFree(void* devPtr) {
  return runtime_call(__func__, [&] { free_block(BlockKind::device, required(devPtr, "devPtr")); });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return runtime_call(__func__, [&] { allocate(hostPtr, "hostPtr", BlockKind::host, size); });
}

aclError aclrtFreeHost(void* hostPtr) {
  return runtime_call(__func__, [&] { free_block(BlockKind::host, required(hostPtr, "hostPtr")); });
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t* freeBytes, size_t* totalBytes) {
  return runtime_call(__func__, [&, value = int{attr}] {
    if (value != ACL_DDR_MEM && value != ACL_HBM_MEM) {
      refuse(ACL_ERROR_INVALID_PARAM, "attr is ", value,
             ", but must be ACL_DDR_MEM or ACL_HBM_MEM");
    }
    required(freeBytes, "freeBytes");
    *required(totalBytes, "totalBytes") = read_meminfo("MemTotal:");
    *freeBytes = read_meminfo("MemAvailable:");
  });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return runtime_call(__func__, [&] {
    forbid_as_unsafe("aclrtMemcpy");
    copy(dst, destMax, src, count, kind, nullptr);
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return runtime_call(__func__, [&] { copy(dst, destMax, src, count, kind, stream); });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return runtime_call(__func__, [&] {
    forbid_as_unsafe("aclrtMemset");
    fill(devPtr, maxCount, value, count, nullptr);
  });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return runtime_call(__func__, [&] { fill(devPtr, maxCount, value, count, stream); });
}
