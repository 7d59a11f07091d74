#include "reference/statistics.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "reference/numbers.h"

namespace normfuse::reference {
namespace {

double finite_or_zero(double error) { return std::isfinite(error) ? error : 0; }

// Roundings do not cancel where terms are alike, or too small for the sum to notice. So this adds
// twice what the terms lose if each is rounded to the last place of the whole sum.
double error_of_sum(std::span<const double> terms, const Variation& variation) {
  double sum = 0;
  double magnitudes = 0;
  for (const double term : terms) sum += term, magnitudes += std::abs(term);
  if (!variation.sums_in_any_order || !std::isfinite(sum)) return 0;
  const double step = spacing(DType::float32, sum);
  double lost = 0;
  for (const double term : terms) lost += term - std::nearbyint(term / step) * step;
  return variation.order_error(terms.size()) * magnitudes + 2 * std::abs(lost);
}

}  // namespace

// The worst case, or Hoeffding's bound for roundings that do not conspire (Higham and Mary, 2019).
double Variation::order_error(std::size_t terms) const {
  const auto count = static_cast<double>(terms);
  return sums_in_any_order ? std::min(count, 8 * std::sqrt(count)) * 0x1p-24 : 0;
}

RowStatistic statistic_of(std::span<const Bounded> row, std::size_t index, bool is_centred,
                          double epsilon, const Variation& variation) {
  const auto cols = static_cast<double>(row.size());
  std::vector<double> terms(row.size());
  RowStatistic found;
  if (is_centred != variation.flips_centring) {
    std::ranges::transform(row, terms.begin(), &Bounded::value);
    for (const double term : terms) found.mean += term;
    found.mean /= variation.divisor_for(row.size());
    found.mean_error = error_of_sum(terms, variation) / cols;
  }
  long double squares = 0;
  double errors = 0;
  for (std::size_t i = 0; i < row.size(); ++i) {
    const long double distance = row[i].value - found.mean;
    squares += terms[i] = static_cast<double>(distance * distance);
    errors += row[i].error * row[i].error;
  }
  const auto variance = static_cast<double>(squares / cols);
  const double radicand = variance + round_to(DType::float32, epsilon);
  // A running mean, as in Welford's method, is a little off at every term.
  const double from_mean = found.mean_error * found.mean_error +
                           2 * variation.order_error(row.size()) * std::sqrt(variance) *
                               std::abs(static_cast<double>(found.mean));
  const double from_order = (error_of_sum(terms, variation) / cols + from_mean) / radicand / 2;
  const double rstd = 1 / std::sqrt(radicand);
  found.rstd = {rstd, finite_or_zero(rstd * (std::sqrt(errors / cols / radicand) + from_order))};
  if (variation.alter) variation.alter(index, terms, found);
  return found;
}

}  // namespace normfuse::reference
