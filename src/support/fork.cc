#include "support/fork.h"

#include <pthread.h>

#include <utility>

#include "support/process.h"

namespace normfuse {

class AllMutexes {
 public:
  void add(ForkSafeMutex& added) {
    const std::scoped_lock lock(list_mutex_);
    added.next_ = std::exchange(first_, &added);
    if (added.next_ != nullptr) added.next_->previous_ = &added;
  }

  void remove(const ForkSafeMutex& removed) {
    const std::scoped_lock lock(list_mutex_);
    (removed.previous_ != nullptr ? removed.previous_->next_ : first_) = removed.next_;
    if (removed.next_ != nullptr) removed.next_->previous_ = removed.previous_;
  }

  // All or none, since other threads nest them in orders of their own.
  void lock() {
    while (!try_lock()) std::this_thread::yield();
  }

  void unlock(const ForkSafeMutex* end = nullptr) {
    for (ForkSafeMutex* each = first_; each != end; each = each->next_) {
      if (!is_ours(*each)) each->mutex_.unlock();
    }
    list_mutex_.unlock();
  }

 private:
  static bool is_ours(const ForkSafeMutex& mutex) {
    return mutex.owner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

  bool try_lock() {
    list_mutex_.lock();
    for (ForkSafeMutex* each = first_; each != nullptr; each = each->next_) {
      if (!is_ours(*each) && !each->mutex_.try_lock()) {
        unlock(each);
        return false;
      }
    }
    return true;
  }

  std::mutex list_mutex_;
  ForkSafeMutex* first_ = nullptr;
};

namespace {

constinit AllMutexes all_mutexes;
constinit std::atomic<bool> has_forked = false;

// On loading, so that a library's handlers run before those of the libraries that it calls.
[[gnu::constructor]] void watch_for_forks() {
  has_forked = is_forked_without_exec("");
  pthread_atfork([] { all_mutexes.lock(); }, [] { all_mutexes.unlock(); },
                 [] {
                   has_forked = true;
                   all_mutexes.unlock();
                 });
}

}  // namespace

bool is_forked_child() noexcept { return has_forked.load(std::memory_order_relaxed); }

ForkSafeMutex::ForkSafeMutex() noexcept { all_mutexes.add(*this); }
ForkSafeMutex::~ForkSafeMutex() { all_mutexes.remove(*this); }

}  // namespace normfuse
