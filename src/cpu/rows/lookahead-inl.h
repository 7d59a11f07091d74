// Prefetching a later tile's inputs while this one is worked on. A core has room for only so many
// reads in flight, so memory is kept busy only if they are spread over both passes: the one that
// sums asks for the first half of each row, and the one that writes for the second.
#if defined(NORMFUSE_CPU_LOOKAHEAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_LOOKAHEAD_INL_H
#undef NORMFUSE_CPU_LOOKAHEAD_INL_H
#else
#define NORMFUSE_CPU_LOOKAHEAD_INL_H
#endif

#include "cpu/lanes/vector-inl.h"

#include <hwy/cache_control.h>

#include <array>

#include "cpu/rows/tile.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// For the first kInputs of the tile's `next`, which may be none. kWhole is for a formula whose
/// only pass is the one that writes.
template <class T, std::size_t kInputs, bool kWhole = false>
class Lookahead {
 public:
  HWY_INLINE Lookahead(const Tile& tile, bool is_writing) {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kInputs; ++input) {
      rows_[input] = tile.next[input];
      if (is_writing && !kWhole) rows_[input].first += tile.cols * sizeof(T) / 2;
    }
  }

  /// To be called for every 32 columns.
  HWY_INLINE void fetch([[maybe_unused]] std::size_t column) const {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kInputs; ++input) {
      const std::byte* line = rows_[input].first + column * (kWhole ? sizeof(T) : sizeof(T) / 2);
      hwy::Prefetch(line);
      if constexpr (kWhole && sizeof(T) == 4) hwy::Prefetch(line + 64);
    }
  }

  HWY_INLINE void advance() {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kInputs; ++input) {
      rows_[input].first += rows_[input].stride_bytes;
    }
  }

 private:
  std::array<Rows, kInputs> rows_;
};

/// For float32 rows that come from the last level, where a pass that only reads and one
/// that only writes would take turns to wait. The first asks for its own tile's y, and the second
/// for the next tile's x. With 16-bit types, the arithmetic hides that wait.
class CrossFetch {
 public:
  HWY_INLINE CrossFetch(const Tile& tile, bool is_writing) : rows_(tile.next[is_writing ? 0 : 1]) {}

  /// To be called for every 32 columns.
  HWY_INLINE void fetch(std::size_t column) const {
    hwy::Prefetch(rows_.first + column * sizeof(float));
    hwy::Prefetch(rows_.first + column * sizeof(float) + 64);
  }

  HWY_INLINE void advance() { rows_.first += rows_.stride_bytes; }

 private:
  Rows rows_;
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
