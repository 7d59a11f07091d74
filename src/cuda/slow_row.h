// For columns that hold Inf or NaN, or whose sums float32 cannot hold. It reads them again, one at
// a time, and works in float64. Its loops stay rolled, so it costs the fast path no register.
#pragma once

#include <cstdint>

#include "cuda/convert.h"
#include "cuda/formulas.h"
#include "cuda/moments.h"
#include "cuda/operands.h"
#include "cuda/team.h"

namespace normfuse::cuda {

/// The row that a formula sees on the slow path.
template <class F>
struct Column : RowBase<F> {
  using Formula = typename F::Exact;

  template <Operand kOperand, class U>
  NORMFUSE_DEVICE double read() const {
    return widen(this->template place<kOperand, const U>()[i]);
  }
  template <Operand kOperand, class U>
  NORMFUSE_DEVICE void write(double v) const {
    this->template place<kOperand, U>()[i] = narrow<U>(static_cast<float>(v));
  }

  NORMFUSE_DEVICE double rounded(double v) const {
    return widen(narrow<typename F::Element>(static_cast<float>(v)));
  }
  NORMFUSE_DEVICE double normalise(double v) const {
    return exact::normalise_exactly(v, centre, correction, rstd);
  }

  std::int64_t i;
  double centre = 0;
  double correction = 0;
  double rstd = 0;
};

template <class F>
class SlowRow {
  static constexpr bool kCentred = F::kCentred;

 public:
  /// A team that has 0 columns only helps with the shuffles.
  NORMFUSE_DEVICE SlowRow(const Operands<F>& operands, Team<kCentred>& team, std::int64_t cols)
      : operands_(operands), team_(team), cols_(cols) {}

  NORMFUSE_DEVICE Moments<double> moments() const {
    Moments<double> found{};
    NORMFUSE_NO_UNROLL
    for (int pass = kCentred ? 0 : 1; pass < 2; ++pass) {
      const double centre =
          kCentred && pass == 1
              ? centre_near(static_cast<float>(found.sum / static_cast<double>(cols_)))
              : 0;
      double sum = 0;
      double squares = 0;
      NORMFUSE_NO_UNROLL
      for (Column<F> column{{operands_}, team_.member}; column.i < cols_; column.i += team_.size) {
        const double distance = exact::value_of(column) - centre;
        sum += distance;
        squares += distance * distance;
      }
      found = team_.add_all(Moments<double>{centre, kCentred ? sum : 0, squares});
    }
    return found;
  }

  /// y is right even where rstd alone is out of range.
  NORMFUSE_DEVICE void write(const Scale<double>& scale, double rstd) const {
    Column<F> column{{operands_}, team_.member, scale.centre, scale.correction, rstd};
    NORMFUSE_NO_UNROLL
    for (; column.i < cols_; column.i += team_.size)
      exact::write_results(column, exact::value_of(column));
  }

 private:
  Operands<F> operands_;
  Team<kCentred>& team_;
  std::int64_t cols_;
};

}  // namespace normfuse::cuda
