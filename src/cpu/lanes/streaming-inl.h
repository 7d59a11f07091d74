// Stores that bypass the caches. They pay only on whole cache lines, so ragged ends go through the
// cache.
#if defined(NORMFUSE_CPU_STREAMING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_STREAMING_INL_H
#undef NORMFUSE_CPU_STREAMING_INL_H
#else
#define NORMFUSE_CPU_STREAMING_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kLineBytes = 64;

HWY_INLINE std::size_t bytes_to_line(const void* address) {
  return (0 - reinterpret_cast<std::uintptr_t>(address)) % kLineBytes;
}

/// Goes on with a copy of which `done` bytes are done and `ready` are there to be copied. A line
/// that is not yet whole waits for the next call, unless this is the last.
HWY_INLINE void stream_copy(const void* from, void* to, std::size_t& done, std::size_t ready,
                            bool is_last) {
  const auto* source = static_cast<const std::uint8_t*>(from);
  auto* target = static_cast<std::uint8_t*>(to);
  const hn::CappedTag<std::uint8_t, kLineBytes> d;
  const std::size_t head = std::min(bytes_to_line(target + done), ready - done);
  if (head > 0) std::memcpy(target + done, source + done, head);
  for (done += head; done + kLineBytes <= ready; done += kLineBytes) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kLineBytes; i += hn::Lanes(d)) {
      hn::Stream(hn::LoadU(d, source + done + i), d, target + done + i);
    }
  }
  if (is_last && done < ready) std::memcpy(target + done, source + done, ready - done);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
