// The row that a formula sees in its general form: eight columns in float32, wherever they lie, or
// on the slow path one column in float64.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "cuda/formulas.h"
#include "cuda/operands.h"
#include "cuda/uneven.h"

namespace normfuse::cuda {

/// What a row's sums came to.
template <class Real>
struct RowNumbers {
  /// The normalised value is `((v - centre) - correction) * rstd`.
  Real centre = 0;
  Real correction = 0;
  Real rstd = 0;
  Real mean_gradient = 0;
  Real mean_product = 0;
};

/// What becomes of a formula's results.
enum class Purpose {
  /// All but the summed ones are stored. If the call quantises, the first is left in `result`.
  writing,
  /// Only the summed ones count, and are added to `sums`.
  adding,
};

template <class F, bool kExact, Purpose kPurpose = Purpose::writing>
struct View : RowBase<F> {
  using Formula = std::conditional_t<kExact, typename F::Exact, typename F::Fast>;
  using Real = std::conditional_t<kExact, double, float>;
  using V = std::conditional_t<kExact, double, Lanes>;
  using Extent = formulas::Extent;
  static constexpr int kWidth = kExact ? 1 : 8;

  NORMFUSE_DEVICE V value() const {
    if constexpr (kExact)
      return exact::value_of(*this);
    else
      return fast::value_of(*this);
  }
  NORMFUSE_DEVICE void write_results() const {
    if constexpr (kExact)
      exact::write_results(*this, value());
    else
      fast::write_results(*this, value());
  }

  /// Whether that lane's column is among those at hand.
  NORMFUSE_DEVICE bool has_lane(int lane) const {
    return lane >= reach(first - column) && lane < reach(last - column);
  }

  template <class U>
  NORMFUSE_DEVICE static V load(const U* row, std::int64_t at, std::int64_t cols) {
    if constexpr (kExact)
      return widen(row[at]);
    else
      return load_any(row + at, reach(at), reach(cols - at));
  }

  // The rest is for the formula.

  template <Operand kOperand, class U>
  NORMFUSE_DEVICE V read() const {
    constexpr Extent kExtent = F::kForm.extents[kOperand];
    if constexpr (kExtent == Extent::per_row) {
      return all(*reinterpret_cast<const float*>(this->starts[kOperand]));
    } else if constexpr (kExtent == Extent::angles) {
      V v = load(this->template place<kOperand, const U>(), angle, this->operands.arguments.angles);
      if constexpr (!kExact) {
        NORMFUSE_UNROLL
        for (int i = kWidth - 1; i > 0; --i) v[i] = doubles_angles ? v[i / 2] : v[i];
      }
      return v;
    } else {
      return load(this->template place<kOperand, const U>(), column,
                  this->operands.arguments.cols - this->operands.first);
    }
  }

  template <Operand kOperand, class U>
  NORMFUSE_DEVICE void write(const V& v) const {
    if constexpr (F::kQuantises && kOperand == Formula::kInputs) {
      result = rounded_to<U>(v);
    } else if constexpr (kPurpose == Purpose::writing) {
      if (F::kQuantises && is_trial) return;
      U* to = this->template place<kOperand, U>() + column;
      if constexpr (kExact)
        *to = narrow<U>(static_cast<float>(v));
      else
        store_any(v, to, reach(first - column), reach(last - column));
    }
  }

  template <Operand kOperand>
  NORMFUSE_DEVICE void add_to(const V& a, const V& b) const {
    if constexpr (kPurpose == Purpose::adding) {
      Lanes& own = sums[kOperand - Formula::kInputs];
      own = fast::mul_add(a, b, own);
    }
  }

  NORMFUSE_DEVICE V rounded(const V& v) const { return rounded_to<typename F::Element>(v); }
  NORMFUSE_DEVICE V mean_gradient() const { return all(numbers.mean_gradient); }
  NORMFUSE_DEVICE V mean_product() const { return all(numbers.mean_product); }

  NORMFUSE_DEVICE V normalise(const V& v) const {
    const auto& [centre, correction, rstd, unused, also_unused] = numbers;
    if constexpr (kExact)
      return exact::normalise_exactly(v, centre, correction, rstd);
    else if constexpr (!F::kCentred)
      return fast::mul(v, all(rstd));
    else
      return fast::mul_add(fast::sub(v, all(centre)), all(rstd), all(-correction * rstd));
  }

  NORMFUSE_DEVICE static V all(Real number) {
    if constexpr (kExact)
      return number;
    else
      return fast::constant(number);
  }

  template <class U>
  NORMFUSE_DEVICE static V rounded_to(V v) {
    if constexpr (kExact)
      return widen(narrow<U>(static_cast<float>(v)));
    else
      return round_to<U>(v), v;
  }

  /// The columns that may be written.
  std::int64_t first = 0;
  std::int64_t last = 0;
  RowNumbers<Real> numbers{};
  /// The first of those at hand. It may lie before `first`, so that the stores are aligned.
  std::int64_t column = 0;
  /// For a formula with a Pairing: where their angles are, and whether each serves two.
  std::int64_t angle = 0;
  bool doubles_angles = false;
  /// Nothing is stored while a scale is being found, since it may replace an input.
  bool is_trial = false;
  mutable V result{};
  mutable std::array<Lanes, F::kOutputs> sums{};
};

}  // namespace normfuse::cuda
