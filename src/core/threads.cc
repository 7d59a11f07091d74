#include "normfuse/threads.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/parallel.h"
#include "support/allocating.h"
#include "support/environment.h"
#include "support/fail.h"
#include "support/fork.h"
#include "support/process.h"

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
// omp_get_max_threads would not do: it answers for the calling thread alone.
int omp_num_threads() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long count = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
  return count >= 1 && count < kMaxThreads ? static_cast<int>(count) : kMaxThreads;
}

// OpenMP counts the affinity mask as it was before any binding of its own.
int available_cpus() {
  static const int count =
      std::min({omp_get_num_procs(), omp_num_threads(), read_cpu_quota("").value_or(kMaxThreads)});
  return count;
}

class OpenMpPool final : public ThreadPool {
 public:
  int worker_count() const override {
    const int chosen = chosen_threads();
    if (must_be_serial()) return 1;
    return chosen != 0 ? chosen : available_cpus();
  }

  void parallel_for(int count, Task task, const void* state) override {
    // The whole team even for few tasks: libgomp ends the threads that a region leaves out, and
    // would start them again for the next larger call.
    const int team = count > 1 ? worker_count() : 1;
    if (team <= 1) {
      for (int index = 0; index < count; ++index) task(state, index);
      return;
    }
#pragma omp parallel for num_threads(team) schedule(static)
    for (int index = 0; index < count; ++index) task(state, index);
  }

 private:
  static bool must_be_serial() { return is_forked_child() || omp_in_parallel() != 0; }
};

}  // namespace

ThreadPool& get_thread_pool() noexcept {
  // Never destroyed, so that calls from other static destructors still work.
  static union Forever {
    Forever() : pool() {}
    ~Forever() {}  // NOLINT(modernize-use-equals-default): a union's would be deleted
    OpenMpPool pool;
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
