// Arithmetic that carries its error along. A long chain of roundings has no fixed number of ulps
// that is both true and tight.
#pragma once

#include <algorithm>
#include <cmath>

#include "normfuse/norms.h"
#include "reference/accuracy.h"
#include "reference/numbers.h"

namespace normfuse::reference {

inline Bounded times(Bounded a, Bounded b) {
  const double error = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
  return {a.value * b.value, std::isnan(error) ? 0 : error};
}

inline Bounded in_float32(Bounded a) {
  const double error = std::max(kFloat32Bound * std::abs(a.value), 0x1p-149);
  return {std::isinf(round_to(DType::float32, a.value)) ? a.value * HUGE_VAL : a.value,
          a.error + error};
}

/// The error vanishes, unless it reaches past a tie.
inline Bounded rounded(DType dtype, Bounded a) {
  if (dtype == DType::float32) return a;
  const double value = round_to(dtype, a.value);
  if (!std::isfinite(value)) return {value};
  return {value, std::max(round_to(dtype, a.value + a.error) - value,
                          value - round_to(dtype, a.value - a.error))};
}

inline void add_result(Expected& y, DType dtype, Bounded result) {
  if (dtype == DType::float32) {
    y.add_float32(result.value);
  } else {
    y.add_rounded(dtype, result.value, 1);
  }
  y.loosen_last(result.error);
}

/// An RMS norm's `v * rstd * gamma`, with the rounding that `llama` has between the two.
inline Bounded weighed(Bounded v, Bounded rstd, double gamma, DType dtype, Rounding rounding) {
  const Bounded h =
      std::isinf(v.value) && rstd.value == 0 ? Bounded{v.value} : in_float32(times(v, rstd));
  return times(rounding == Rounding::llama ? rounded(dtype, h) : h, {gamma});
}

}  // namespace normfuse::reference
