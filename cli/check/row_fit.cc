#include "check/row_fit.h"

#include <algorithm>
#include <cmath>

#include "check/guesses.h"
#include "reference/numbers.h"

namespace normfuse::cli {
namespace {

using reference::Expected;
using reference::RowStatistic;

constexpr std::size_t kRowsWithSquares = 256;
// How many standard deviations a fitted number may be off.
constexpr double kDeviations = 4;

// Least squares for `error = a * by_factor + b * by_shift`.
struct NormalEquations {
  void add(double error, double by_factor, double by_shift, double deviation) {
    const double weight = 1 / (deviation * deviation);
    if (!std::isfinite(weight * (error + by_factor + by_shift))) return;
    factor_factor += weight * by_factor * by_factor;
    factor_shift += weight * by_factor * by_shift;
    shift_shift += weight * by_shift * by_shift;
    factor_error += weight * by_factor * error;
    shift_error += weight * by_shift * error;
  }

  void solve(RowFit& row) const {
    const double determinant = factor_factor * shift_shift - factor_shift * factor_shift;
    const double factor =
        1 + (factor_error * shift_shift - shift_error * factor_shift) / determinant;
    const double shift = (shift_error * factor_factor - factor_error * factor_shift) / determinant;
    row.factor = {factor, std::sqrt(shift_shift / determinant)};
    if (shift_shift > kPrior && factor != 0)
      row.shift = {shift / factor, std::sqrt(factor_factor / determinant) / factor};
  }

  // So that a number of which the outputs say nothing stays as it is.
  static constexpr double kPrior = 1e-3;
  double factor_factor = kPrior;
  double factor_shift = 0;
  double shift_shift = kPrior;
  double factor_error = 0;
  double shift_error = 0;
};

template <class Alter>
std::vector<Expected> evaluate_with(Trial trial, const Alter& alter) {
  trial.variation.alter = alter;
  return trial.evaluate();
}

}  // namespace

// Each output is linear in rstd and in the mean, so the reference with half the one, and with the
// other moved, gives the slopes.
std::vector<RowFit> fit_rows(const Trial& trial) {
  std::vector<RowFit> rows;
  const auto plain = evaluate_with(trial, [&](auto, auto squares, const RowStatistic& found) {
    rows.push_back({found});
    if (rows.size() <= kRowsWithSquares) rows.back().squares.assign(squares.begin(), squares.end());
  });
  if (rows.empty()) return {};
  const auto halved =
      evaluate_with(trial, [](auto, auto, RowStatistic& of) { of.rstd.value /= 2; });
  const auto moved = evaluate_with(trial, [](auto, auto, RowStatistic& of) {
    if (of.mean != 0) of.mean += 1 / of.rstd.value;
  });
  const Outcome outcome = trial.judge_all(plain);

  std::vector<NormalEquations> equations(rows.size());
  for (std::size_t port = 0; port < trial.outputs.size(); ++port) {
    if (outcome.outputs[port].astray == 0) continue;
    const std::vector<double> got = reference::read(trial.outputs[port].view);
    const DType precision = plain[port].precision.value_or(trial.output_descs[port].dtype);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const std::size_t row = i / (got.size() / rows.size());
      const double right = plain[port].unrounded[i].value;
      const double doubt =
          std::max(plain[port].tolerances[i],
                   spacing_at(precision, std::max(std::abs(right), std::abs(got[i]))));
      equations[row].add(got[i] - right, 2 * (right - halved[port].unrounded[i].value),
                         moved[port].unrounded[i].value - right, doubt / 3);
      rows[row].is_wrong |= outcome.outputs[port].marks[i] != Mark::right;
    }
  }
  for (std::size_t row = 0; row < rows.size(); ++row) equations[row].solve(rows[row]);
  return rows;
}

Finding fit_each_row(Trial& trial) {
  const std::vector<RowFit> rows = fit_rows(trial);
  trial.variation.alter = [rows](std::size_t index, auto, RowStatistic& of) {
    const RowFit& row = rows[index];
    if (!row.is_wrong) return;
    const double rstd = of.rstd.value;
    of.mean += row.shift.value / rstd;
    of.mean_error += kDeviations * std::abs(row.shift.error) / rstd;
    of.rstd = {rstd * row.factor.value, of.rstd.error + kDeviations * row.factor.error * rstd};
  };

  std::int64_t wrong = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double doubt = 0;
  double shift = 0;
  for (const RowFit& row : rows) {
    if (!row.is_wrong) continue;
    ++wrong;
    least = std::min(least, row.factor.value);
    most = std::max(most, row.factor.value);
    doubt = std::max(doubt, kDeviations * row.factor.error);
    if (std::abs(row.shift.value) > kDeviations * row.shift.error)
      shift = std::max(shift, std::abs(row.shift.value));
  }
  const auto percent = [](double factor) {
    return concat(factor > 1 ? "+" : "", rounded(100 * (factor - 1)), "%");
  };
  const bool is_alike = most - least <= 2 * doubt;
  std::string text =
      concat(wrong, " of ", rows.size(), " rows ", wrong == 1 ? "is" : "are", " off by ");
  text += is_alike ? concat("a factor, ", percent((least + most) / 2))
                   : concat("a factor of their own, from ", percent(least), " to ", percent(most));
  if (shift > 0) text += concat(", and in the mean by up to ", rounded(shift), " deviations");
  text += ". Look at the sum and the root: one of them may have only 16 bits, or miss elements.";
  return {"row_statistic",
          text,
          {{"rows", wrong},
           {"least_factor", json_of(least)},
           {"most_factor", json_of(most)},
           {"most_shift", shift}}};
}

}  // namespace normfuse::cli
