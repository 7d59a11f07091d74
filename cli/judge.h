// How far someone's output is from the reference, and whether that is too far.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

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

struct Finding {
  /// One element, and its error in the unit at hand.
  struct Element {
    double error = 0;
    std::int64_t index = 0;
    long double got = 0;
    long double wanted = 0;
  };

  bool passes() const { return beyond_tolerance == 0 && !has_too_many_unequal; }

  std::int64_t elements = 0;
  /// Against the reference, rounded to the output's dtype.
  std::int64_t unequal = 0;
  std::int64_t beyond_tolerance = 0;
  /// The promise also limits that share, but holds it against an output only if it is large enough.
  bool is_often_unequal = false;
  bool has_too_many_unequal = false;
  std::optional<Element> worst_ulps{};
  std::optional<Element> worst_relative{};
  std::optional<Element> first_beyond{};
};

Finding judge(const ConstTensorView& output, const reference::Expected& expected,
              const Tolerance& tolerance, std::int64_t rows);

}  // namespace normfuse::cli
