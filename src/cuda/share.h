// Which columns of a row each thread holds.
#pragma once

#include <cstddef>

#include "cuda/uneven.h"

namespace normfuse::cuda {

/// Each warp has kPacks runs of columns, with 16 bytes for each lane in each. Unless kPacked, they
/// may lie anywhere, and the last may be cut short.
template <class T, bool kPacked>
class Share {
 public:
  static constexpr int kPack = kPackBytes / sizeof(T);
  static constexpr int kPacks = kColsPerThread / kPack;
  using Pack = Floats<kPack>;

  NORMFUSE_DEVICE Share(int log2_lanes, int member, int cols) : lanes_(1 << log2_lanes) {
    const int lane = member & (lanes_ - 1);
    first_ = (member - lane) * kPacks * kPack + lane * kPack;
    left_ = cols - first_;
  }

  NORMFUSE_DEVICE void drop() { left_ = -kPack; }

  NORMFUSE_DEVICE bool has(int pack, int element = 0) const {
    return offset(pack) + (kPacked ? 0 : element) < left_;
  }

  /// Zeros stand for what is past the end.
  template <class U>
  NORMFUSE_DEVICE Pack load(const U* row, int pack) const {
    if constexpr (kPacked) {
      using Loaded = Bits<U, kPack>;
      return (has(pack) ? Loaded::load(row + first_ + offset(pack)) : Loaded{}).values();
    } else {
      const int column = first_ + offset(pack);
      return resized<Pack>(load_any(row + column, column, left_ - offset(pack)));
    }
  }

  template <class U>
  NORMFUSE_DEVICE void store(const Pack& values, U* row, int pack) const {
    static_assert(kPacked);
    if constexpr (sizeof(U) > sizeof(T)) {
      store_with_neighbour(values, row + first_ + offset(pack), left_ - offset(pack));
    } else {
      if (has(pack)) Bits<U, kPack>::of(values).store(row + first_ + offset(pack));
    }
  }

  /// Adds up a warp's runs, given this thread's `sums_at(element)` over its packs. That is one tree
  /// over a run's columns, which pairs neighbours first.
  template <class Team, class SumsAt>
  NORMFUSE_DEVICE static Moments<float> fold(const Team& team, const SumsAt& sums_at) {
    return team.add_lanes(tree<kPack>(sums_at, 0));
  }

 private:
  NORMFUSE_DEVICE int offset(int pack) const { return pack * kPack * lanes_; }

  template <int kCount, class Leaf>
  NORMFUSE_DEVICE static Moments<float> tree(const Leaf& leaf, int first) {
    if constexpr (kCount == 1) {
      return leaf(first);
    } else {
      const Moments<float> lower = tree<kCount / 2>(leaf, first);
      const Moments<float> upper = tree<kCount / 2>(leaf, first + kCount / 2);
      return {lower.centre, lower.sum + upper.sum, lower.squares + upper.squares};
    }
  }

  int lanes_;
  int first_;
  /// The row's columns from `first_` on.
  int left_;
};

}  // namespace normfuse::cuda
