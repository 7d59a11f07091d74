// How kernels use a ThreadPool.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/float_mode.h"
#include "normfuse/threads.h"
#include "support/limits.h"

namespace normfuse {

inline ThreadPool& pool_or_default(ThreadPool* pool) {
  return pool != nullptr ? *pool : get_thread_pool();
}

/// The pool's workers, under the cap of set_num_threads.
int usable_workers(const ThreadPool& pool = get_thread_pool());

/// Cuts [0, count) into even ranges, one per worker and at most `most_workers`, and calls
/// `body(first, last)` on each, in the default floating-point mode. `body` must not throw.
/// The cut is the same each time, so a worker finds its own rows in its cache again.
template <class Body>
void parallel_ranges(ThreadPool* pool, int most_workers, std::int64_t count, const Body& body) {
  std::int64_t parts = std::min<std::int64_t>(most_workers, count);
  if (parts > 1) {
    pool = &pool_or_default(pool);
    parts = std::min<std::int64_t>(parts, usable_workers(*pool));
  }
  if (parts <= 1) {
    const DefaultFloatMode mode;
    body(std::int64_t{0}, count);
    return;
  }
  const auto run_part = [&body, each = count / parts, extra = count % parts](std::int64_t part) {
    const DefaultFloatMode mode;
    const std::int64_t first = part * each + std::min(part, extra);
    body(first, first + each + (part < extra ? 1 : 0));
  };
  pool->parallel_for(
      static_cast<int>(parts),
      [](const void* state, int part) noexcept {
        (*static_cast<const decltype(run_part)*>(state))(part);
      },
      &run_part);
}

}  // namespace normfuse
