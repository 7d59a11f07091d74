#pragma once

#include <cstddef>
#include <cstdint>

namespace normfuse::cpu {

/// About as many lines as a core can have in flight.
inline constexpr std::int64_t kPrefetchBytes = 1280;

/// Asks for the cache line at any address, valid or not.
[[gnu::always_inline]] inline void prefetch(const void* base, std::int64_t offset_bytes) {
  // As a number, since it may lie outside every object.
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(base) + offset_bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// For a loop that reads kBytes at `at` and goes on from there. The hardware's own prefetcher stops
/// whenever the loop does, to stream its results.
template <std::size_t kBytes, std::size_t kStreams = 1>
[[gnu::always_inline]] inline void prefetch_ahead(const void* at) {
#pragma GCC unroll 8
  for (std::size_t line = 0; line < kBytes; line += 64)
    prefetch(at, kPrefetchBytes / kStreams + line);
}

/// Goes through evenly spaced runs of bytes, a line at a time. A core drops the prefetches that it
/// has no room for, so they must be spread thinly over the work.
class RunPrefetcher {
 public:
  RunPrefetcher() = default;
  RunPrefetcher(const void* first, std::int64_t runs, std::int64_t run_bytes, std::int64_t stride)
      : first_(first), runs_(runs), run_bytes_(run_bytes), stride_(stride), end_(run_bytes) {}

  [[gnu::always_inline]] void fetch_line() {
    if (runs_ == 0) return;
    prefetch(first_, at_);
    at_ += 64;
    if (at_ < end_) return;
    prefetch(first_, end_ - 1);
    end_ += stride_;
    at_ = end_ - run_bytes_;
    --runs_;
  }

 private:
  const void* first_ = nullptr;
  std::int64_t runs_ = 0;
  std::int64_t run_bytes_ = 0;
  std::int64_t stride_ = 0;
  std::int64_t at_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace normfuse::cpu
