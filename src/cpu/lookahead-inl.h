// Prefetching a later tile's inputs while this one is worked on. A core has room for only so many
// reads in flight, so memory is kept busy only if they are spread over both passes: the one that
// sums asks for the first half of each row, and the one that writes for the second.
#if defined(NORMFUSE_CPU_LOOKAHEAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_LOOKAHEAD_INL_H
#undef NORMFUSE_CPU_LOOKAHEAD_INL_H
#else
#define NORMFUSE_CPU_LOOKAHEAD_INL_H
#endif

#include "cpu/vector-inl.h"

#include <hwy/cache_control.h>

#include <array>

#include "cpu/tile.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// For the first kRowsRead of x1, x2 and the bias, which may be none.
template <class T, std::size_t kRowsRead>
class Lookahead {
 public:
  // An input that is left out stands in as x1, since a needless prefetch is cheaper than a branch.
  HWY_INLINE Lookahead(const Tile& tile, bool is_writing) {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kRowsRead; ++input) {
      const std::size_t from = tile.next[input] != nullptr ? input : kX1;
      rows_[input] = {tile.next[from] + (is_writing ? tile.cols * sizeof(T) / 2 : 0),
                      tile.row_stride[from]};
    }
  }

  /// To be called for every 32 columns.
  HWY_INLINE void fetch([[maybe_unused]] std::size_t column) const {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kRowsRead; ++input) {
      hwy::Prefetch(rows_[input].first + column * (sizeof(T) / 2));
    }
  }

  HWY_INLINE void advance() {
#pragma GCC unroll 3
    for (std::size_t input = 0; input < kRowsRead; ++input) {
      rows_[input].first += rows_[input].stride_bytes;
    }
  }

 private:
  std::array<Rows, kRowsRead> rows_;
};

/// For float32 rows that come from the last level, where a pass that only reads and one
/// that only writes would take turns to wait. The first asks for its own tile's y, and the second
/// for the next tile's x. With 16-bit types, the arithmetic hides that wait.
class CrossFetch {
 public:
  HWY_INLINE CrossFetch(const Tile& tile, bool is_writing)
      : rows_(is_writing ? Rows{tile.next[kX1], tile.row_stride[kX1]} : tile.rows_of(kY)) {}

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
