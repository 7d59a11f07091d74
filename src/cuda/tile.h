// A row, or a part of one, in the registers of a team: read once, summed, normalised, written.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "cuda/formulas.h"
#include "cuda/moments.h"
#include "cuda/operands.h"
#include "cuda/share.h"
#include "cuda/team.h"

namespace normfuse::cuda {

/// The row that a formula sees: one of a thread's packs.
template <class F>
struct Pack : RowBase<F> {
  using Formula = typename F::Fast;
  using T = typename F::Element;
  using Columns = Share<T, F::kPacked>;

  template <Operand kOperand, class U>
  NORMFUSE_DEVICE Lanes read() const {
    return resized<Lanes>(share.load(this->template place<kOperand, const U>(), index));
  }
  template <Operand kOperand, class U>
  NORMFUSE_DEVICE void write(const Lanes& v) const {
    share.store(resized<typename Columns::Pack>(v), this->template place<kOperand, U>(), index);
  }

  NORMFUSE_DEVICE Lanes rounded(Lanes v) const {
    round_to<T>(v);
    return v;
  }
  NORMFUSE_DEVICE Lanes normalise(const Lanes& v) const {
    using fast::constant;
    if constexpr (!F::kCentred) return fast::mul(v, constant(rstd));
    return fast::mul_add(fast::sub(v, constant(centre)), constant(rstd), constant(shift));
  }

  const Columns& share;
  float centre = 0;
  float rstd = 0;
  float shift = 0;
  int index = 0;
};

template <class F>
class Tile {
  static constexpr bool kCentred = F::kCentred;
  using Columns = typename Pack<F>::Columns;
  static constexpr int kPacks = Columns::kPacks;

 public:
  /// Reads the columns. A team that has 0 of them only helps with the shuffles. Past the row's end
  /// the inputs read as zeros, from which the formula must make a value of 0.
  NORMFUSE_DEVICE Tile(const Operands<F>& operands, Team<kCentred>& team, int cols)
      : operands_(operands), team_(team), share_(team.log2_lanes, team.member, cols) {
    Pack<F> pack{{operands_}, share_};
    NORMFUSE_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      pack.index = k;
      values_[k] = fast::value_of(pack);
    }
  }

  /// LayerNorm's first centre is 0, which serves most rows. Any other is summed again, around the
  /// mean so found.
  NORMFUSE_DEVICE Moments<float> moments(float inverse_cols) const {
    const Moments<float> found = sum_about<true>(0);
    if constexpr (kCentred) {
      const Scale<float> rough(found, inverse_cols, 0);
      if (any_lane(!rough.is_well_centred))
        return sum_about<false>(rough.is_well_centred ? 0 : centre_near(rough.mean()));
    }
    return found;
  }

  /// For whole packs. Nothing is written before this, so the slow path finds the inputs whole.
  NORMFUSE_DEVICE void write(float centre, float rstd, float shift) const {
    Pack<F> pack{{operands_}, share_, centre, rstd, shift};
    NORMFUSE_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      pack.index = k;
      fast::write_results(pack, values_[k]);
    }
  }

  NORMFUSE_DEVICE void drop_columns() { share_.drop(); }

 private:
  template <bool kIsZero>
  NORMFUSE_DEVICE Moments<float> sum_about(float centre) const {
    const Moments<float> of_warp = Columns::fold(team_, [&](int i) {
      Moments<float> sums{centre, 0, 0};
      NORMFUSE_UNROLL
      for (int k = 0; k < kPacks; ++k) {
        const float distance = kIsZero            ? values_[k][i]
                               : share_.has(k, i) ? values_[k][i] - centre
                                                  : 0;
        if constexpr (kCentred) sums.sum += distance;
        sums.squares = std::fma(distance, distance, sums.squares);
      }
      return sums;
    });
    return team_.add_warps(of_warp);
  }

  Operands<F> operands_;
  Team<kCentred>& team_;
  Columns share_;
  std::array<Lanes, kPacks> values_;
};

}  // namespace normfuse::cuda
