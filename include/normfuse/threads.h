#pragma once

#include "normfuse/export.h"

namespace normfuse {

/// What the library needs of a thread pool. Derive from it to run kernels on your own threads.
/// Both functions may be called from several threads at once.
class NORMFUSE_API ThreadPool {
 public:
  using Task = void (*)(const void* state, int index) noexcept;

  virtual ~ThreadPool() = default;

  /// How many tasks can run at once, counting the calling thread.
  virtual int worker_count() const = 0;

  /// Calls `task(state, i)` once for each i in [0, count) and returns when all are done. Tasks
  /// never wait for each other, so any order on any threads will do.
  virtual void parallel_for(int count, Task task, const void* state) = 0;
};

/// The pool of calls that name none: the built-in one, unless it was replaced.
NORMFUSE_API ThreadPool& get_thread_pool() noexcept;

/// Replaces that pool; null restores the built-in one. `pool` must outlive the calls that use it.
NORMFUSE_API void set_thread_pool(ThreadPool* pool) noexcept;

/// The most threads that a call would use now.
NORMFUSE_API int get_num_threads();

/// Sizes the built-in pool and caps any other, at 1 to 1024. 0 restores the default:
/// NORMFUSE_NUM_THREADS, or else the CPUs that this process may use.
NORMFUSE_API void set_num_threads(int count);

}  // namespace normfuse
