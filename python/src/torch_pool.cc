#include "torch_pool.h"

#include <dlfcn.h>

#include <cstdint>

#include "support/fork.h"

namespace normfuse::python::torch {
namespace {

// These are stable C functions, so that one build serves every PyTorch. Each returns 0 for success.
class TorchPool final : public ThreadPool {
 public:
  explicit TorchPool(void* library)
      : get_num_threads_(reinterpret_cast<GetNumThreads>(dlsym(library, "torch_get_num_threads"))),
        parallel_for_(reinterpret_cast<ParallelFor>(dlsym(library, "torch_parallel_for"))) {}

  bool is_usable() const { return get_num_threads_ != nullptr && parallel_for_ != nullptr; }

  int worker_count() const override {
    std::uint32_t count = 1;
    return get_num_threads_(&count) != 0 ? 1 : static_cast<int>(count);
  }

  // It fails only if a task throws, which none does.
  void parallel_for(int count, Task task, const void* state) override {
    // PyTorch's threads are gone after a fork, and its OpenMP would wait for them.
    if (is_forked_child()) return get_thread_pool().parallel_for(count, task, state);
    struct Work {
      Task task;
      const void* state;
    } work{task, state};
    const auto run = [](std::int64_t first, std::int64_t last, void* context) {
      const auto& [function, argument] = *static_cast<const Work*>(context);
      for (auto index = static_cast<int>(first); index < last; ++index) function(argument, index);
    };
    parallel_for_(0, count, 1, run, &work);
  }

 private:
  using GetNumThreads = std::int32_t (*)(std::uint32_t*);
  using ParallelFor = std::int32_t (*)(std::int64_t, std::int64_t, std::int64_t grain,
                                       void (*)(std::int64_t, std::int64_t, void*), void*);

  GetNumThreads get_num_threads_;
  ParallelFor parallel_for_;
};

}  // namespace

ThreadPool* find_pool() {
  void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  // Never destroyed: a daemon thread may be in a kernel when the process ends.
  static auto* const pool = new TorchPool(library);
  return pool->is_usable() ? pool : nullptr;
}

}  // namespace normfuse::python::torch
