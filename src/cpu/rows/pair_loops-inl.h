// The pass that writes, for a formula whose columns have partners. It takes whole rows, and reads
// both members of a pair before it writes either, so that the result may replace x.
#if defined(NORMFUSE_CPU_PAIR_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_PAIR_LOOPS_INL_H
#undef NORMFUSE_CPU_PAIR_LOOPS_INL_H
#else
#define NORMFUSE_CPU_PAIR_LOOPS_INL_H
#endif

#include "cpu/lanes/neighbours-inl.h"
#include "cpu/rows/step-inl.h"

#include <hwy/cache_control.h>

#include "cpu/rows/passes.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// A step whose angles lie at a column of their own. With kDoubles, each serves two neighbours.
template <class Of, class Access, bool kDoubles = false>
struct MemberStep : Step<Of, Access> {
  using typename Step<Of, Access>::T;

  template <Operand kOperand, class U>
  HWY_INLINE V read() const {
    const std::byte* row = this->at.data[kOperand];
    if constexpr (Of::kForm.extents[kOperand] != Extent::angles) {
      return Step<Of, Access>::template read<kOperand, U>();
    } else if constexpr (kDoubles) {
      return load_doubled<T>(this->access, reinterpret_cast<const U*>(row) + angle);
    } else {
      return load_step<T, U>(this->access, row, angle);
    }
  }

  std::size_t angle;
};

// Each of these says how many columns of a row it steps through, and takes one step.

struct Halves {
  explicit Halves(const Facts& call)
      : cols(call.turned_cols / 2), second_angle(call.has_angle_per_pair ? 0 : cols) {}

  template <class Access, class Of>
  HWY_INLINE void step(Access access, std::size_t column, const Cursor<Of>& at) const {
    using F = typename Of::Formula;
    const MemberStep<Of, Access> lower{{{{}, at}, access, column}, column};
    const MemberStep<Of, Access> upper{{{{}, at}, access, cols + column}, second_angle + column};
    V a = constant(0);
    V b = a;
    if constexpr (F::kPairing == Pairing::interleaved) {
      load_members(access, reinterpret_cast<const typename Of::Element*>(at.data[kX]) + 2 * column,
                   a, b);
    } else {
      a = F::member(lower);
      b = F::member(upper);
    }
    F::result(lower, a, negate(b));
    F::result(upper, b, a);
  }

  std::size_t cols;
  std::size_t second_angle;
};

template <bool kDoubles>
struct Neighbours {
  explicit Neighbours(const Facts& call) : cols(call.turned_cols) {}

  template <class Access, class Of>
  HWY_INLINE void step(Access access, std::size_t column, const Cursor<Of>& at) const {
    const MemberStep<Of, Access, kDoubles> both{{{{}, at}, access, column},
                                                kDoubles ? column / 2 : column};
    const V v = Of::Formula::member(both);
    Of::Formula::result(both, v, turn_neighbours<typename Of::Element>(v));
  }

  std::size_t cols;
};

/// The columns past the turned ones.
template <class Of>
HWY_NOINLINE void write_unpaired(const Facts& call, const Tile& tile,
                                 const RowStatistics& statistics, std::int64_t first_row) {
  const auto cols = static_cast<std::size_t>(tile.cols);
  Cursor<Of> at(call, tile, statistics, first_row);
  for (std::int64_t left = tile.rows; left > 0; --left, at.advance(1)) {
    at.start_row(0);
    std::size_t column = call.turned_cols;
    for (; column + step_size() <= cols; column += step_size())
      Of::Formula::unpaired(Step<Of, Whole>{{{}, at}, {}, column});
    if (column < cols) Of::Formula::unpaired(Step<Of, First>{{{}, at}, {cols - column}, column});
  }
}

template <class Of, class Pairs>
void write_paired(const Facts& call, const Tile& tile, const RowStatistics& statistics,
                  std::int64_t first_row) {
  const Pairs pairs(call);
  const First tail{pairs.cols % step_size()};
  const std::size_t whole = pairs.cols - tail.count;
  Rows next = tile.next[0];
  const std::size_t fetched = next.first != nullptr ? tile.cols * sizeof(typename Of::Element) : 0;
  Cursor<Of> at(call, tile, statistics, first_row);
  for (std::int64_t left = tile.rows; left > 0; --left, at.advance(1)) {
    at.start_row(0);
    for (std::size_t line = 0; line < fetched; line += 64) hwy::Prefetch(next.first + line);
    next.first += next.stride_bytes;
    for (std::size_t column = 0; column < whole; column += step_size())
      pairs.step(Whole(), column, at);
    if (tail.count != 0) pairs.step(tail, whole, at);
  }
  if constexpr (Of::Formula::kPairing == Pairing::by_style) {
    if (call.turned_cols < std::size_t(tile.cols))
      write_unpaired<Of>(call, tile, statistics, first_row);
  }
}

template <class Of>
WritePass pair_loop(const Facts& call) {
  constexpr bool kMayBeNeighbours =
      Of::Formula::kPairing == Pairing::by_style &&
      (Of::kForm.ruled_out[slot_of(RopeStyle())] & set_of(RopeStyle::pairs)) == 0;
  if constexpr (kMayBeNeighbours) {
    if (call.settings.is(RopeStyle::pairs)) {
      return call.has_angle_per_pair ? write_paired<Of, Neighbours<true>>
                                     : write_paired<Of, Neighbours<false>>;
    }
  }
  return write_paired<Of, Halves>;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
