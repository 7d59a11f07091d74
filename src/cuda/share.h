// Which columns of a row each thread holds.
#pragma once

#include <cstddef>

#include "cuda/convert.h"

namespace normfuse::cuda {

/// Each warp has kPacks runs of columns, a pack per lane in each. If kPacked, a lane's
/// pack is 16 aligned bytes. If not, the lanes take a run's columns in turn, so that their narrow
/// accesses still fall side by side.
template <class T, bool kPacked>
class Share {
 public:
  static constexpr int kPack = kPackBytes / sizeof(T);
  static constexpr int kPacks = kColsPerThread / kPack;
  using Pack = Floats<kPack>;

  NORMFUSE_DEVICE Share(int log2_lanes, int member, int cols) : lanes_(1 << log2_lanes) {
    const int lane = member & (lanes_ - 1);
    first_ = (member - lane) * kPacks * kPack + lane * (kPacked ? kPack : 1);
    left_ = kPacked ? cols - first_ : (cols - first_ + lanes_ - 1) >> log2_lanes;
  }

  NORMFUSE_DEVICE void drop() { left_ = -kPack; }

  NORMFUSE_DEVICE bool has(int pack, int element = 0) const {
    return (kPacked ? offset(pack, 0) : pack * kPack + element) < left_;
  }

  /// Zeros stand for what is past the end.
  template <class U>
  NORMFUSE_DEVICE Pack load(const U* row, int pack) const {
    if constexpr (kPacked) {
      using Loaded = Bits<U, kPack>;
      return (has(pack) ? Loaded::load(row + first_ + offset(pack, 0)) : Loaded{}).values();
    } else {
      Pack values;
      NORMFUSE_UNROLL
      for (int i = 0; i < kPack; ++i)
        values[i] = widen(has(pack, i) ? row[first_ + offset(pack, i)] : U{});
      return values;
    }
  }

  template <class U>
  NORMFUSE_DEVICE void store(const Pack& values, U* row, int pack) const {
    if constexpr (kPacked && sizeof(U) > sizeof(T)) {
      store_with_neighbour(values, row + first_ + offset(pack, 0), left_ - offset(pack, 0));
    } else if constexpr (kPacked) {
      if (has(pack)) Bits<U, kPack>::of(values).store(row + first_ + offset(pack, 0));
    } else {
      NORMFUSE_UNROLL
      for (int i = 0; i < kPack; ++i) {
        if (has(pack, i)) row[first_ + offset(pack, i)] = narrow<U>(values[i]);
      }
    }
  }

  /// Adds up a warp's runs, given this thread's `sums_at(element)` over its packs. Either way that
  /// is one tree over a run's columns, which pairs neighbours first, so alignment changes no bit.
  template <class Team, class SumsAt>
  NORMFUSE_DEVICE static Moments<float> fold(const Team& team, const SumsAt& sums_at) {
    if constexpr (kPacked)
      return team.add_lanes(tree<kPack>(sums_at, 0));
    else
      return tree<kPack>([&](int element) { return team.add_lanes(sums_at(element)); }, 0);
  }

 private:
  NORMFUSE_DEVICE int offset(int pack, int element) const {
    return (pack * kPack + element) * lanes_;
  }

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
  /// From `first_` on: the row's columns if kPacked, and else this thread's.
  int left_;
};

}  // namespace normfuse::cuda
