// Writing a row's results in a formula's general form. A team goes along the row and reads the
// inputs again, which its first pass has just brought into the cache.
#pragma once

#include <cstdint>

#include "cuda/quantiser.h"
#include "cuda/team.h"
#include "cuda/view.h"

namespace normfuse::cuda {

template <class F, bool kExact>
NORMFUSE_DEVICE void sweep_columns(View<F, kExact>& row, const Team<F::kCentred>& team) {
  constexpr int kWidth = View<F, kExact>::kWidth;
  // Packs start where the first result is aligned. Inputs that lie alike then are too.
  constexpr Operand kResult = F::Fast::kInputs;
  const auto address = reinterpret_cast<std::uintptr_t>(row.starts[kResult]);
  const int log2_size = row.dtype(kResult) == DType::float32 ? 2 : 1;
  const int ahead = int((address >> log2_size) + row.first) & (kWidth - 1);
  const std::int64_t start = row.first < row.last ? row.first - ahead : row.last;
  NORMFUSE_NO_UNROLL
  for (row.column = start + team.member * kWidth; row.column < row.last;
       row.column += team.size * kWidth)
    row.write_results();
}

/// A thread reads both members of a pair before it writes either, so the result may replace x.
template <class F, bool kExact>
NORMFUSE_DEVICE void sweep_pairs(View<F, kExact>& row, const Team<F::kCentred>& team) {
  using Row = View<F, kExact>;
  using Formula = typename Row::Formula;
  const RowArguments& arguments = row.operands.arguments;
  const std::int64_t cols = row.last;
  const std::int64_t turned = cols == 0 ? 0 : arguments.turned_cols;
  const bool has_angle_per_pair = arguments.angles != turned;
  const bool is_halves = arguments.settings.is(RopeStyle::half);
  const int own = team.member * Row::kWidth;
  const int step = team.size * Row::kWidth;
  if (kExact || is_halves) {
    NORMFUSE_NO_UNROLL
    for (std::int64_t pair = own; pair < turned / 2; pair += step) {
      const auto go_to = [&](bool is_upper) {
        row.column = is_halves ? pair + (is_upper ? turned / 2 : 0) : 2 * pair + int(is_upper);
        row.angle = has_angle_per_pair ? pair : row.column;
        row.last = is_upper ? turned : turned / 2;
      };
      go_to(true);
      const auto upper = Formula::member(row);
      go_to(false);
      const auto lower = Formula::member(row);
      if constexpr (kExact)
        Formula::result(row, lower, -upper);
      else
        Formula::result(row, lower, fast::negate(upper));
      go_to(true);
      Formula::result(row, upper, lower);
    }
  } else if constexpr (!kExact) {
    row.doubles_angles = has_angle_per_pair;
    row.last = turned;
    NORMFUSE_NO_UNROLL
    for (row.column = own; row.column < turned; row.column += step) {
      row.angle = has_angle_per_pair ? row.column / 2 : row.column;
      const Lanes v = Formula::member(row);
      Formula::result(row, v, Lanes{-v[1], v[0], -v[3], v[2], -v[5], v[4], -v[7], v[6]});
    }
  }
  row.last = cols;
  NORMFUSE_NO_UNROLL
  for (row.column = turned + own; row.column < cols; row.column += step) Formula::unpaired(row);
}

/// The columns [first, last), which are all or none if the formula is paired or quantised. A team
/// that has none only helps with the shuffles.
template <class F, class Real>
NORMFUSE_DEVICE void sweep(const Operands<F>& operands, const Team<F::kCentred>& team,
                           std::int64_t first, std::int64_t last, const RowNumbers<Real>& numbers) {
  View<F, sizeof(Real) == 8> row{{operands}, first, last, numbers};
  if constexpr (F::kQuantises)
    quantise(row, team);
  else if constexpr (F::kIsPaired)
    sweep_pairs(row, team);
  else
    sweep_columns(row, team);
}

}  // namespace normfuse::cuda
