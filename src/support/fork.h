// Keeping the library usable in a forked child, which has only the thread that forked.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace normfuse {

/// Whether this process is a forked copy, even from before the library was loaded. A host's OpenMP
/// would wait there for ever on threads that are gone.
bool is_forked_child() noexcept;

/// A mutex that a fork waits for, so that the child finds it free and what it guards whole.
class ForkSafeMutex {
 public:
  ForkSafeMutex() noexcept;
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ~ForkSafeMutex();

  void lock() {
    mutex_.lock();
    owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    owner_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

 private:
  friend class AllMutexes;

  std::mutex mutex_;
  /// A user's callback may fork while its thread holds this.
  std::atomic<std::thread::id> owner_{};
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace normfuse
