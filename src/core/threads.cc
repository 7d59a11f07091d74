#include "normfuse/threads.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/affinity.h"
#include "core/parallel.h"
#include "core/workers.h"
#include "support/allocating.h"
#include "support/environment.h"
#include "support/fail.h"
#include "support/process.h"

// Null unless the program has OpenMP.
extern "C" [[gnu::weak, gnu::visibility("default")]] int omp_in_parallel();

namespace normfuse {
namespace {

std::atomic<int> requested_threads = 0;
std::atomic<ThreadPool*> host_pool = nullptr;

// 0 when the user has not said.
int chosen_threads() {
  static const int from_environment =
      environment_integer("NORMFUSE_NUM_THREADS", 1, kMaxThreads).value_or(0);
  const int requested = requested_threads.load(std::memory_order_relaxed);
  return requested != 0 ? requested : from_environment;
}

// Launchers set it to share a machine among processes. It is OpenMP's to complain of a bad value.
int omp_num_threads() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long count = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return count >= 1 && count < kMaxThreads ? static_cast<int>(count) : kMaxThreads;
}

int available_cpus() {
  static const int most = std::min(omp_num_threads(), read_cpu_quota("").value_or(kMaxThreads));
  return std::min(affinity().count, most);
}

class BuiltInPool final : public ThreadPool {
 public:
  int worker_count() const override {
    const int chosen = chosen_threads();
    if (is_in_task() || (omp_in_parallel != nullptr && omp_in_parallel() != 0)) return 1;
    return chosen != 0 ? chosen : available_cpus();
  }

  void parallel_for(int count, Task task, const void* state) override {
    run_on_workers(worker_count(), count, task, state);
  }
};

}  // namespace

ThreadPool& get_thread_pool() noexcept {
  // Never destroyed, so that calls from other static destructors still work.
  static union Forever {
    Forever() : pool() {}
    ~Forever() {}  // NOLINT(modernize-use-equals-default): a union's would be deleted
    BuiltInPool pool;
  } built_in;
  ThreadPool* host = host_pool.load(std::memory_order_acquire);
  return host != nullptr ? *host : built_in.pool;
}

void set_thread_pool(ThreadPool* pool) noexcept {
  host_pool.store(pool, std::memory_order_release);
}

int usable_workers(const ThreadPool& pool) {
  const int chosen = chosen_threads();
  return std::clamp(pool.worker_count(), 1, chosen != 0 ? chosen : kMaxThreads);
}

int get_num_threads() {
  affinity(/*afresh=*/true);
  return allocating("get_num_threads", [] { return usable_workers(get_thread_pool()); });
}

void set_num_threads(int count) {
  if (count < 0 || count > kMaxThreads) {
    fail(ErrorCode::invalid_argument, "set_num_threads: count is ", count, ", but must be 1 to ",
         kMaxThreads, ", or 0 for the default");
  }
  requested_threads.store(count, std::memory_order_relaxed);
}

}  // namespace normfuse
