// For columns that hold Inf or NaN, or whose sums float32 cannot hold. It reads them again, one at
// a time, and works in float64. Its loops stay rolled, so it costs the fast path no register.
#pragma once

#include <cstdint>

#include "cuda/moments.h"
#include "cuda/team.h"
#include "cuda/view.h"

namespace normfuse::cuda {

/// A team that has 0 columns only helps with the shuffles.
template <class F>
NORMFUSE_DEVICE Moments<double> exact_moments(const Operands<F>& operands, Team<F::kCentred>& team,
                                              std::int64_t cols) {
  constexpr bool kCentred = F::kCentred;
  Moments<double> found{};
  NORMFUSE_NO_UNROLL
  for (int pass = kCentred ? 0 : 1; pass < 2; ++pass) {
    const double centre =
        kCentred && pass == 1
            ? centre_near(static_cast<float>(found.sum / static_cast<double>(cols)))
            : 0;
    double sum = 0;
    double squares = 0;
    View<F, true> row{{operands}};
    NORMFUSE_NO_UNROLL
    for (row.column = team.member; row.column < cols; row.column += team.size) {
      const double distance = row.value() - centre;
      sum += distance;
      squares += distance * distance;
    }
    found = team.add_all(Moments<double>{centre, kCentred ? sum : 0, squares});
  }
  return found;
}

}  // namespace normfuse::cuda
