#include "cuda/emulator/block.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

namespace normfuse::cuda::emulator {
namespace {

namespace context = boost::context;

constexpr int kLanes = 32;
constexpr std::size_t kStackBytes = 128 << 10;

enum class Stop { at_warp, at_barrier, at_end };

struct Thread {
  context::fiber itself;
  context::fiber scheduler;
  Stop stop = Stop::at_end;
  int barriers = 0;
  std::uint64_t brought = 0;
};

class Machine {
 public:
  void run_block(const Kernel& kernel, const void* arguments, std::int64_t index, int size) {
    kernel_ = &kernel;
    arguments_ = arguments;
    block = index;
    threads = size;
    claimed.clear();
    for (Thread& thread : std::span(all_).first(size)) thread.barriers = 0;
    const int warps = size / kLanes;
    for (int waiting = warps; waiting > 0;) {
      waiting = 0;
      for (int warp = 0; warp < warps; ++warp)
        waiting += run_warp(in_order(warp, warps)) == Stop::at_barrier ? 1 : 0;
      require(waiting == 0 || waiting == warps, "some warps never reach a barrier");
    }
  }

  void stop_at(Stop stop) {
    Thread& thread = running();
    thread.stop = stop;
    thread.scheduler = std::move(thread.scheduler).resume();
  }

  Thread& running() { return all_[current]; }

  static std::int64_t in_order(std::int64_t index, std::int64_t count) {
    return settings().in_reverse ? count - 1 - index : index;
  }

  std::int64_t block = 0;
  int threads = 0;
  int current = 0;
  WarpValues met{};
  std::vector<const void*> claimed;

 private:
  Stop run_warp(int warp) {
    const std::span lanes = std::span(all_).subspan(warp * kLanes, kLanes);
    for (;;) {
      for (int lane = 0; lane < kLanes; ++lane) resume(warp * kLanes + in_order(lane, kLanes));
      const Stop stop = lanes[0].stop;
      require(std::ranges::count(lanes, stop, &Thread::stop) == kLanes,
              "a warp's lanes have parted");
      if (stop != Stop::at_warp) return stop;
      std::ranges::transform(lanes, met.begin(), &Thread::brought);
    }
  }

  void resume(int index) {
    current = index;
    Thread& thread = running();
    if (!thread.itself) {
      thread.itself = {std::allocator_arg, context::protected_fixedsize_stack(kStackBytes),
                       [this](context::fiber&& scheduler) { return serve(std::move(scheduler)); }};
    }
    thread.itself = std::move(thread.itself).resume();
  }

  // A fiber serves block after block.
  [[noreturn]] context::fiber serve(context::fiber&& scheduler) {
    running().scheduler = std::move(scheduler);
    for (;;) {
      kernel_->run(arguments_);
      stop_at(Stop::at_end);
    }
  }

  const Kernel* kernel_ = nullptr;
  const void* arguments_ = nullptr;
  std::array<Thread, 1024> all_;
};

// Never destroyed: that would unwind each fiber with an exception, which the sanitizers cannot
// follow.
Machine& machine() {
  thread_local auto* const ours = new Machine;
  return *ours;
}

}  // namespace

Settings& settings() {
  thread_local Settings ours;
  return ours;
}

void run_grid(const Kernel& kernel, const void* arguments, std::int64_t blocks, int threads) {
  require(blocks > 0, "a grid is empty");
  require(threads > 0 && threads <= kernel.most_threads && threads % kLanes == 0,
          "a block has a wrong size");
  for (std::int64_t block = 0; block < blocks; ++block)
    machine().run_block(kernel, arguments, Machine::in_order(block, blocks), threads);
}

void fault(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what);
  std::abort();
}

int thread_index() { return machine().current; }
int block_size() { return machine().threads; }
std::int64_t block_index() { return machine().block; }

void barrier() {
  if (machine().running().barriers++ != settings().removed_barrier)
    machine().stop_at(Stop::at_barrier);
}

const WarpValues& meet_warp(std::uint64_t value) {
  machine().running().brought = value;
  machine().stop_at(Stop::at_warp);
  return machine().met;
}

void claim_shared(void* object, std::size_t bytes) {
  std::vector<const void*>& claimed = machine().claimed;
  if (std::ranges::find(claimed, object) != claimed.end()) return;
  claimed.push_back(object);
  std::memset(object, 0xFF, bytes);
}

}  // namespace normfuse::cuda::emulator
