// A row's mean and rstd, and how another kernel's may differ from them.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "reference/accuracy.h"

namespace normfuse::reference {

struct RowStatistic {
  /// 0 for an RMS norm.
  long double mean = 0;
  double mean_error = 0;
  Bounded rstd{0};
};

struct QuantiserFaults {
  bool uses_reciprocals = false;
  bool multiplies = false;
  /// The scale is from the largest value, not the largest magnitude.
  bool keeps_signs = false;
  /// What the largest magnitude is divided by, if not the dtype's largest code.
  double largest_code = 0;
  DType scale_dtype = DType::float32;
  DType quotient_dtype = DType::float32;
};

/// By default, the library's own arithmetic.
struct Variation {
  /// The bounds allow for float32 sums in any order. Each fails for under 3e-14 of such sums.
  bool sums_in_any_order = false;

  // The rest are faults, for finding out whether a kernel has them.

  /// LayerNorm does not centre its rows, and an RMS norm does.
  bool flips_centring = false;
  /// Of LayerNorm's mean and a gradient's means, if not the row's length.
  double mean_divisor = 0;
  /// `squares` are those of the row's distances from the mean.
  std::function<void(std::size_t row, std::span<const double> squares, RowStatistic&)> alter{};
  QuantiserFaults quantiser{};

  double divisor_for(std::size_t cols) const {
    return mean_divisor != 0 ? mean_divisor : static_cast<double>(cols);
  }
  /// The share of its terms' magnitudes by which a sum may be off, beyond the library's own bound.
  double order_error(std::size_t terms) const;
};

RowStatistic statistic_of(std::span<const Bounded> row, std::size_t index, bool is_centred,
                          double epsilon, const Variation& variation);

}  // namespace normfuse::reference
