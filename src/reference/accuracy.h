// The accuracy promise, as a check.
#pragma once

#include <cstdint>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse::reference {

/// One output in row-major order: the right values, and how far from each a result may be.
struct Expected {
  void add(double value, double tolerance) {
    values.push_back(value);
    tolerances.push_back(tolerance);
  }
  /// `exact`, rounded to the 16-bit `dtype`, give or take `ulps`.
  void add_rounded(DType dtype, double exact, int ulps);
  /// `exact` to 2^-20, or to one subnormal step of float32.
  void add_float32(double exact);
  /// `exact` to 2^-20 of `magnitudes`, plus its own rounding to `dtype`.
  void add_from_terms(DType dtype, double exact, double magnitudes);
  /// Lets the last value be off by `more` as well.
  void loosen_last(double more) { tolerances.back() += more; }

  std::vector<double> values;
  std::vector<double> tolerances;
};

struct Comparison {
  std::int64_t elements = 0;
  std::int64_t unequal = 0;
  std::int64_t beyond_tolerance = 0;
  /// The first such element.
  std::int64_t where = -1;
  double got = 0;
  double wanted = 0;
};

/// All NaNs count as one, and a zero must have the right sign.
Comparison compare(const ConstTensorView& result, const Expected& expected);

}  // namespace normfuse::reference
