#include "reference/accuracy.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "reference/numbers.h"

namespace normfuse::reference {

void Expected::add_rounded(DType dtype, double exact, int ulps) {
  const double rounded = round_to(dtype, exact);
  add(rounded, std::isfinite(rounded) && exact != 0 ? ulps * spacing(dtype, rounded) : 0);
  unrounded.back() = {exact,
                      ulps > 0 && std::isfinite(exact) ? kFloat32Bound * std::abs(exact) : 0};
}

void Expected::loosen_last(double more) {
  if (!std::isfinite(values.back() + more)) return;
  tolerances.back() += more;
  unrounded.back().error += more;
}

void Expected::add_exact(long double value) {
  add(static_cast<double>(value), 0);
  remainders.push_back(static_cast<std::int16_t>(std::isfinite(value) ? value - values.back() : 0));
}

void Expected::add_between(double value, double least, double most) {
  add(value, std::isnan(value) ? 0 : std::max(most - value, value - least));
  ranges.push_back({static_cast<float>(least), static_cast<float>(most)});
}

bool Expected::admits(std::size_t index, double result) const {
  if (ranges.empty())
    return tolerances[index] > 0 && std::abs(result - values[index]) <= tolerances[index];
  const auto [least, most] = ranges[index];
  const bool has_sign = std::signbit(result) ? std::signbit(least) : !std::signbit(most);
  return has_sign && result >= least && result <= most;
}

long double Expected::exact_value(std::size_t index) const {
  const long double value = values[index];
  // Adding 0 would lose the sign of a zero.
  return remainders.empty() || remainders[index] == 0 ? value : value + remainders[index];
}

void Expected::add_float32(double exact) {
  const double rounded = round_to(DType::float32, exact);
  if (!std::isfinite(rounded) || exact == 0) return add(rounded, 0);
  add(exact, std::max(0x1p-20 * std::abs(exact), 0x1p-149));
}

void Expected::add_from_terms(DType dtype, double exact, double magnitudes) {
  const double rounded = round_to(dtype, exact);
  if (!std::isfinite(rounded)) return add(rounded, 0);
  const double error = 0x1p-20 * magnitudes;
  add(exact, error + std::max(spacing(dtype, std::abs(exact) + error) / 2, 0x1p-149));
  if (dtype != DType::float32) unrounded.back().error = error;
}

Comparison compare(const ConstTensorView& result, const Expected& expected) {
  const std::vector<double> values = read(result);
  if (values.size() != expected.values.size()) {
    throw std::invalid_argument("the result and the reference differ in size");
  }
  Comparison comparison{.elements = static_cast<std::int64_t>(values.size())};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double got = values[i];
    const double wanted = expected.values[i];
    if (std::isnan(got) && std::isnan(wanted)) continue;
    if (got == wanted && std::signbit(got) == std::signbit(wanted)) continue;
    ++comparison.unequal;
    if (expected.admits(i, got)) continue;
    if (comparison.beyond_tolerance++ == 0) {
      comparison.where = static_cast<std::int64_t>(i);
      comparison.got = got;
      comparison.wanted = wanted;
    }
  }
  return comparison;
}

}  // namespace normfuse::reference
