// The threads that share a row, and how they add up.
#pragma once

#include <array>
#include <cstdint>

#include "cuda/kernels.h"
#include "cuda/primitives.h"

namespace normfuse::cuda {

/// Either some lanes of a warp, a power of two, or a whole block. Sums meet in a tree that pairs
/// neighbours first, and every member gets the same bits. Unless kCentred, only squares are summed.
template <bool kCentred>
class Team {
 public:
  NORMFUSE_DEVICE Team(int log2_of_lanes, bool is_block)
      : log2_lanes(log2_of_lanes),
        size(is_block ? block_size() : 1 << log2_lanes),
        member(is_block ? thread_index() : thread_index() & (size - 1)) {}

  template <class Real>
  NORMFUSE_DEVICE Moments<Real> add_lanes(Moments<Real> sums) const {
    NORMFUSE_UNROLL
    for (int step = 1; step < kWarp; step *= 2) {
      if (step >= size) break;
      if constexpr (kCentred) sums.sum += shuffle_xor(sums.sum, step);
      sums.squares += shuffle_xor(sums.squares, step);
    }
    return sums;
  }

  /// Takes what `add_lanes` gave.
  template <class Real>
  NORMFUSE_DEVICE Moments<Real> add_warps(const Moments<Real>& of_warp) {
    if (size <= kWarp) return of_warp;
    // Two sets of slots take turns, so that one barrier serves: a set is written again only after
    // the barrier of the other, which no thread passes until all have read.
    auto& slots = shared<std::array<std::array<Slot<Real>, kWarp>, 2>>()[turn_];
    turn_ ^= 1;
    const int lane = member % kWarp;
    if (lane == 0) slots[member / kWarp] = {of_warp.sum, of_warp.squares};
    barrier();
    const Slot<Real> slot = lane * kWarp < size ? slots[lane] : Slot<Real>{};
    return add_lanes(Moments<Real>{of_warp.centre, kCentred ? slot.sum : 0, slot.squares});
  }

  template <class Real>
  NORMFUSE_DEVICE Moments<Real> add_all(const Moments<Real>& mine) {
    return add_warps(add_lanes(mine));
  }

  NORMFUSE_DEVICE std::uint32_t largest(std::uint32_t own) const {
    own = largest_of_lanes(own);
    if (size <= kWarp) return own;
    auto& of_warps = shared<std::array<std::uint32_t, kWarp>>();
    const int lane = member % kWarp;
    if (lane == 0) of_warps[member / kWarp] = own;
    barrier();
    own = lane * kWarp < size ? of_warps[lane] : 0;
    barrier();
    return largest_of_lanes(own);
  }

  /// Of its threads in one warp.
  int log2_lanes;
  int size;
  int member;

 private:
  NORMFUSE_DEVICE std::uint32_t largest_of_lanes(std::uint32_t own) const {
    NORMFUSE_UNROLL
    for (int step = 1; step < kWarp; step *= 2) {
      if (step >= size) break;
      const std::uint32_t other = shuffle_xor(own, step);
      own = other > own ? other : own;
    }
    return own;
  }

  template <class Real>
  struct alignas(2 * sizeof(Real)) Slot {
    Real sum;
    Real squares;
  };

  int turn_ = 0;
};

}  // namespace normfuse::cuda
