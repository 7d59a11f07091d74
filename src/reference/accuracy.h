// The accuracy promise, as a check.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "normfuse/tensor.h"

namespace normfuse::reference {

inline constexpr double kFloat32Bound = 0x1p-20;

/// A right value, and how far from it a kernel's may be.
struct Bounded {
  double value;
  double error = 0;
};

/// One output in row-major order: the right values, and how far from each a result may be.
struct Expected {
  void add(double value, double tolerance) {
    values.push_back(value);
    tolerances.push_back(tolerance);
    unrounded.push_back({value, tolerance});
  }
  /// `exact`, rounded to the 16-bit `dtype`, give or take `ulps`.
  void add_rounded(DType dtype, double exact, int ulps);
  /// `exact` to 2^-20, or to one subnormal step of float32.
  void add_float32(double exact);
  /// `exact` to 2^-20 of `magnitudes`, plus its own rounding to `dtype`.
  void add_from_terms(DType dtype, double exact, double magnitudes);
  /// Lets the last value be off by `more` as well.
  void loosen_last(double more);
  /// With no tolerance. An output's values are all added so, or none.
  void add_exact(long double value);
  /// With a range in place of a tolerance. An output's values are all added so, or none.
  void add_between(double value, double least, double most);
  /// Whether a result that is not the value is still right.
  bool admits(std::size_t index, double result) const;
  bool is_exact() const { return !remainders.empty(); }
  long double exact_value(std::size_t index) const;

  std::vector<double> values;
  std::vector<double> tolerances;
  /// Each value before its last rounding, where that is known. Its error is what float32 arithmetic
  /// explains, which is mostly far less than the tolerance.
  std::vector<Bounded> unrounded;
  /// What float64 loses of an int64. Empty without `add_exact`.
  std::vector<std::int16_t> remainders;
  std::vector<std::array<float, 2>> ranges;
  /// The dtype that the values are rounded to, if it is shorter than the output's.
  std::optional<DType> precision;
  /// Whether 99.9% of a large random sample must be equal.
  bool is_nearly_always_equal = false;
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
