// Faulting in fresh pages takes longer than any operator takes to fill them, and malloc gives large
// blocks straight back to the system. So they are put on huge pages, and some are kept.
#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "normfuse/tensor.h"
#include "support/environment.h"
#include "support/limits.h"

namespace normfuse {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;

// Up to a quarter more, so that a block serves a sequence as it grows. Untouched pages cost
// nothing.
std::size_t capacity_for(std::size_t bytes) {
  const std::size_t step = std::max(std::bit_floor(bytes) / 4, kHugePage);
  return (bytes + step - 1) / step * step;
}

// Without a lock, which a fork could find taken.
class KeptBlocks {
 public:
  void* take(std::size_t capacity) {
    for (std::atomic<Block>& slot : slots_) {
      Block block = slot.load();
      if (capacity_of(block) != capacity || !slot.compare_exchange_strong(block, 0)) continue;
      kept_bytes_ -= capacity;
      return address_of(block);
    }
    return nullptr;
  }

  // Others make way, in turn.
  void keep(void* memory, std::size_t capacity, std::size_t most_bytes) {
    if (capacity > most_bytes) return std::free(memory);
    const Block block = reinterpret_cast<Block>(memory) | capacity / kHugePage;
    kept_bytes_ += capacity;
    for (std::size_t i = 0; i < slots_.size() && kept_bytes_ > most_bytes; ++i)
      drop(next_slot().exchange(0));
    if (kept_bytes_ > most_bytes) return drop(block);
    for (std::atomic<Block>& slot : slots_) {
      if (Block empty = 0; slot.compare_exchange_strong(empty, block)) return;
    }
    drop(next_slot().exchange(block));
  }

  std::size_t drop_all() {
    std::size_t bytes = 0;
    for (std::atomic<Block>& slot : slots_) {
      const Block block = slot.exchange(0);
      bytes += capacity_of(block);
      drop(block);
    }
    return bytes;
  }

 private:
  // An address, with its number of huge pages in the bits that alignment leaves free. 0 for none.
  using Block = std::uintptr_t;

  static std::size_t capacity_of(Block block) { return block % kHugePage * kHugePage; }
  static void* address_of(Block block) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<void*>(block / kHugePage * kHugePage);
  }

  std::atomic<Block>& next_slot() { return slots_[turn_++ % slots_.size()]; }

  void drop(Block block) {
    kept_bytes_ -= capacity_of(block);
    std::free(address_of(block));
  }

  std::array<std::atomic<Block>, kMostKeptBlocks> slots_{};
  std::atomic<std::size_t> kept_bytes_ = 0;
  std::atomic<std::size_t> turn_ = 0;
};

constinit KeptBlocks kept;

void* allocate_anew(std::size_t alignment, std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) == 0) return memory;
  return kept.drop_all() > 0 && posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

}  // namespace

void* allocate(std::size_t bytes) {
  // First, since it may throw.
  const std::size_t most_kept = most_kept_bytes();
  if (bytes < kLargeBytes) return allocate_anew(kCacheLine, bytes);
  const std::size_t capacity = capacity_for(bytes);
  if (void* reused = kept.take(capacity)) return reused;
  const std::size_t size = capacity <= most_kept ? capacity : bytes;
  void* memory = allocate_anew(kHugePage, size);
  // Only advice: a kernel without huge pages refuses, and the memory is as good.
  if (memory != nullptr) madvise(memory, size, MADV_HUGEPAGE);
  return memory;
}

void deallocate(void* memory, std::size_t bytes) noexcept {
  if (bytes < kLargeBytes) return std::free(memory);
  kept.keep(memory, capacity_for(bytes), most_kept_bytes());
}

std::size_t release_memory() noexcept { return kept.drop_all(); }

}  // namespace normfuse
