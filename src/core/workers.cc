#include "core/workers.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <memory>
#include <span>
#include <thread>
#include <utility>

#include "core/affinity.h"
#include "support/limits.h"

namespace normfuse {
namespace {

thread_local bool in_task = false;

// Every `step`-th task from `first` on.
struct Share {
  void run() const {
    const bool was_in_task = std::exchange(in_task, true);
    for (std::int64_t index = first; index < count; index += step) task(state, int(index));
    in_task = was_in_task;
  }

  ThreadPool::Task task;
  const void* state;
  int first;
  int step;
  int count;
};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps two cache lines apart.
class alignas(64) Worker {
 public:
  /// False if another caller has this worker, or the system refuses its thread. Otherwise `finish`
  /// must follow.
  bool offer(const Share& share, const cpu_set_t& cpus) {
    if (is_taken_.exchange(true, std::memory_order_acquire)) return false;
    if (!is_started_) {
      is_started_ = pthread_create(&thread_, nullptr, serve, this) == 0;
      if (!is_started_) return is_taken_ = false;
      pthread_detach(thread_);
      pthread_setname_np(thread_, "normfuse");
    }
    // A thread starts with its maker's mask, which may be one CPU.
    if (!CPU_EQUAL(&cpus, &cpus_)) pthread_setaffinity_np(thread_, sizeof cpus, &(cpus_ = cpus));
    share_ = share;
    announce(kOffered);
    return true;
  }

  void take_back_if_not_started() {
    if (leave_offered_for(kIdle)) share_.run();
  }

  void finish() {
    await(kIdle);
    is_taken_.store(false, std::memory_order_release);
  }

 private:
  enum Stage : std::uint32_t { kIdle, kOffered, kRunning };

  [[noreturn]] static void* serve(void* address) {
    for (auto& worker = *static_cast<Worker*>(address);;) {
      worker.await(kOffered);
      if (!worker.leave_offered_for(kRunning)) continue;
      worker.share_.run();
      worker.announce(kIdle);
    }
  }

  bool leave_offered_for(Stage next) {
    Stage expected = kOffered;
    return stage_.compare_exchange_strong(expected, next);
  }

  void announce(Stage next) {
    stage_ = next;
    if (sleepers_ != 0) syscall(SYS_futex, &stage_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  // Waking takes some tens of microseconds, so a thread looks for a while before it sleeps, and
  // again after it has been woken in vain. An idle worker lets others have its core meanwhile. A
  // caller does not, since it would get it back only after their time slice.
  void await(Stage wanted) {
    constexpr std::chrono::microseconds kWakefulness(300);
    constexpr int kLooksPerYield = 256;
    using Clock = std::chrono::steady_clock;
    while (stage_ != wanted) {
      for (const auto end = Clock::now() + kWakefulness; Clock::now() < end;) {
        for (int look = 0; look < kLooksPerYield; ++look, relax()) {
          if (stage_.load(std::memory_order_acquire) == wanted) return;
        }
        if (wanted == kOffered) std::this_thread::yield();
      }
      ++sleepers_;
      if (const Stage seen = stage_; seen != wanted)
        syscall(SYS_futex, &stage_, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers_;
    }
  }

  // All that changes hands in a call is in one cache line.
  std::atomic<Stage> stage_ = kIdle;
  std::atomic<int> sleepers_ = 0;
  Share share_{};

  alignas(64) std::atomic<bool> is_taken_ = false;
  bool is_started_ = false;
  pthread_t thread_{};
  cpu_set_t cpus_{};
};

constinit std::array<Worker, kMaxThreads - 1> workers;

// A forked child has none of their threads, and starts its own when it needs them.
[[gnu::constructor]] void forget_workers_at_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    for (Worker& worker : workers) std::construct_at(&worker);
  });
}

}  // namespace

void run_on_workers(int threads, int count, ThreadPool::Task task, const void* state) {
  const int shares = std::clamp(count, 1, threads);
  const auto share = [&](int index) { return Share{task, state, index, shares, count}; };
  std::array<Worker*, kMaxThreads - 1> team;
  int helpers = 0;
  // In order, so that a worker gets the same rows each time, and finds them in its cache.
  const cpu_set_t& cpus = affinity().cpus;
  for (int i = 0; i + 1 < threads && helpers + 1 < shares; ++i) {
    if (workers[i].offer(share(helpers + 1), cpus)) team[helpers++] = &workers[i];
  }
  share(0).run();
  for (int index = helpers + 1; index < shares; ++index) share(index).run();
  for (Worker* worker : std::span(team).first(helpers)) worker->take_back_if_not_started();
  for (Worker* worker : std::span(team).first(helpers)) worker->finish();
}

bool is_in_task() { return in_task; }

}  // namespace normfuse
