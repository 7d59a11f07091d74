#include "normfuse/kernel.h"

#include <atomic>
#include <exception>

#include "core/parallel.h"
#include "support/fail.h"

namespace normfuse {

Tiling Kernel::tiling() const {
  return {.reason = "the kernel does not say", .threads = kMaxThreads};
}

void detail::parallel_for(const Context& context, std::int64_t count, std::int64_t grain,
                          RangeTask task, const void* body) {
  if (count < 0 || grain < 1) {
    fail(ErrorCode::invalid_argument, "parallel_for: count is ", count, " and grain ", grain,
         ", but must be at least 0 and 1");
  }
  if (count == 0) return;
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  const auto most_workers = static_cast<int>(std::min<std::int64_t>(count / grain, kMaxThreads));
  parallel_ranges(context.pool, most_workers, count, [&](std::int64_t first, std::int64_t last) {
    try {
      task(body, first, last);
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace normfuse
