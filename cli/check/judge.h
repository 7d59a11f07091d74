// How far someone's output is from the reference, and whether that is too far.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reference/accuracy.h"

namespace normfuse::cli {

struct Tolerance {
  enum class Kind { promise, historical, relative, ulps };

  /// "promise", "historical", a relative error such as 1e-3, or ulps such as 2ulp.
  static Tolerance read(std::string_view typed);
  std::string text() const;

  Kind kind = Kind::promise;
  double amount = 0;
  /// An error up to this always passes.
  double absolute = 0;
};

/// `astray` is beyond what float32 arithmetic in any order explains, and `far` by more than a few
/// ulps.
enum class Mark : std::uint8_t { right, astray, far };

struct Judgement {
  /// One element, and its error in the unit at hand.
  struct Element {
    double error = 0;
    std::int64_t index = 0;
    long double got = 0;
    long double wanted = 0;
  };

  bool passes() const { return beyond_tolerance == 0 && !has_too_many_astray; }

  std::int64_t elements = 0;
  /// Against the reference, rounded to the output's dtype.
  std::int64_t unequal = 0;
  std::int64_t beyond_tolerance = 0;
  /// With the far ones.
  std::int64_t astray = 0;
  std::int64_t far = 0;
  /// More than the promise's 0.1% could bring about by chance: in all, in a row or in a column.
  bool has_too_many_astray = false;
  std::vector<Mark> marks{};
  std::optional<Element> worst_ulps{};
  std::optional<Element> worst_relative{};
  std::optional<Element> first_beyond{};
};

Judgement judge(const ConstTensorView& output, const reference::Expected& expected,
                const Tolerance& tolerance, std::int64_t cols);

double spacing_at(DType dtype, double value);

/// The logarithm of a bound on the chance of `hits` or more in `tries`.
double log_tail(std::int64_t hits, std::int64_t tries, double chance);

}  // namespace normfuse::cli
