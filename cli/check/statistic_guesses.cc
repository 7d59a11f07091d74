// Wrong formulas for rstd. There are many, so only those near the fitted rows are handed on.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "check/guesses.h"
#include "check/row_fit.h"

namespace normfuse::cli {
namespace {

using Squares = std::span<const double>;

constexpr std::size_t kMostHandedOn = 4;
// With fewer, a number that is free would fit whatever the fault.
constexpr std::size_t kLeastRowsToFit = 4;
constexpr double kLargestFloat16 = 65504;

struct Root {
  double of(Squares squares, double mean) const {
    const Squares summed = squares.first(std::min(summed_cols, squares.size()));
    double sum = std::accumulate(summed.begin(), summed.end(), 0.0);
    if (sums_padding) sum += (divisor - double(squares.size())) * mean * mean;
    if (sum > most_sum || (!summed.empty() && std::ranges::max(summed) > most_square)) return 0;
    return 1 / (std::sqrt(sum / divisor + epsilon) + epsilon_outside);
  }

  double divisor;
  double epsilon;
  double epsilon_outside = 0;
  std::size_t summed_cols = SIZE_MAX;
  double most_square = HUGE_VAL;
  double most_sum = HUGE_VAL;
  /// For LayerNorm: the mean has that divisor too, and zeros of padding count in the variance.
  bool divides_mean = false;
  bool sums_padding = false;
};

struct Candidate {
  Finding finding;
  Root root;
};

// The sizes that kernels pad a row to, or cut it down to.
std::set<std::size_t> tile_multiples(std::size_t cols, bool is_padded) {
  std::set<std::size_t> sizes;
  for (std::size_t tile = 2; tile <= std::max<std::size_t>(2 * cols, 256); tile *= 2)
    sizes.insert((cols + (is_padded ? tile - 1 : 0)) / tile * tile);
  sizes.erase(0);
  sizes.erase(cols);
  return sizes;
}

class Candidates {
 public:
  Candidates(const std::vector<RowFit>& rows, double epsilon)
      : rows_(rows), right_{double(rows[0].squares.size()), epsilon} {}

  std::vector<Candidate> nearest() const {
    const std::size_t cols = rows_[0].squares.size();
    std::vector<Candidate> all{with_epsilon(right_.epsilon, true)};
    for (const double epsilon :
         {1e-5, 1e-6, 0.0, 1e-3, 1e-4, 1e-7, 1e-8, 1e-12, 0x1p-23, 0x1p-10, 0x1p-7}) {
      if (epsilon != right_.epsilon) all.push_back(with_epsilon(epsilon, false));
    }
    all.push_back(with_epsilon(right_.epsilon / right_.divisor, false));
    all.back().finding.text += " It may be added to the sum, before the division.";
    std::set<std::size_t> divisors = tile_multiples(cols, true);
    divisors.insert({cols - 1, cols + 1, 1});
    for (const std::size_t divisor : divisors) all.push_back(with_divisor(double(divisor)));
    for (const std::size_t summed : tile_multiples(cols, false)) {
      all.push_back(
          {{"row_statistic",
            concat("The sum takes only the first ", summed, " of a row's ", cols, " columns."),
            {{"summed_columns", summed}}},
           right_});
      all.back().root.summed_cols = summed;
      all.push_back(with_divisor(double(summed)));
    }
    for (const auto& [what, most] :
         {std::pair("square", &Root::most_square), {"sum", &Root::most_sum}}) {
      all.push_back({{"row_statistic",
                      concat("A row's ", what, " overflows float16, which makes its rstd 0."),
                      {{"overflow", what}}},
                     right_});
      all.back().root.*most = kLargestFloat16;
    }
    std::vector<std::pair<double, std::size_t>> ranks;
    ranks.reserve(all.size());
    for (const Candidate& each : all) ranks.emplace_back(distance(each.root), ranks.size());
    std::ranges::sort(ranks);
    std::vector<Candidate> best;
    best.reserve(kMostHandedOn);
    for (std::size_t i = 0; i < kMostHandedOn; ++i) best.push_back(all[ranks[i].second]);
    if (rows_.size() >= kLeastRowsToFit) add_fitted(best);
    return best;
  }

 private:
  Candidate with_epsilon(double epsilon, bool is_outside) const {
    const std::string text =
        is_outside && epsilon == right_.epsilon
            ? "epsilon is added outside the root."
            : concat("The data fits epsilon ", epsilon, is_outside ? " outside the root" : "",
                     ", not ", right_.epsilon, ".");
    return {{"epsilon",
             text,
             {{"fits", epsilon}, {"given", right_.epsilon}, {"outside_root", is_outside}}},
            {right_.divisor, is_outside ? 0 : epsilon, is_outside ? epsilon : 0}};
  }

  Candidate with_divisor(double divisor) const {
    const auto fits = std::llround(divisor);
    const auto cols = std::llround(right_.divisor);
    const std::string text = fits == 1 ? "The sum is never divided by the number of columns."
                                       : concat("The mean is taken over ", fits, " columns, not ",
                                                cols, fits == cols - 1 ? ": over n-1." : ".");
    return {{"divisor", text, {{"fits", fits}, {"given", cols}}}, {divisor, right_.epsilon}};
  }

  double distance(const Root& root) const {
    constexpr double kMostForOneRow = 1e4;
    double sum = 0;
    for (const RowFit& row : rows_) {
      if (row.squares.empty()) break;
      const reference::Bounded right = row.statistic.rstd;
      const double factor = root.of(row.squares, double(row.statistic.mean)) / right.value;
      const double deviations = std::abs(factor - row.factor.value) / row.factor.error;
      sum += std::log1p(deviations < kMostForOneRow ? deviations * deviations
                                                    : kMostForOneRow * deviations);
    }
    return std::isnan(sum) ? HUGE_VAL : sum;
  }

  // Each row gives a value of the number in question. This is their median, by how sure they are.
  template <class Solve>
  double fitted(const Solve& solve) const {
    std::vector<std::pair<double, double>> votes;
    double total = 0;
    for (const RowFit& row : rows_) {
      const double sum = std::accumulate(row.squares.begin(), row.squares.end(), 0.0);
      const auto at = [&](double factor) {
        return solve(sum, 1 / (factor * row.statistic.rstd.value));
      };
      const double value = at(row.factor.value);
      const double weight = std::pow(at(row.factor.value + row.factor.error) - value, -2);
      if (row.squares.empty() || !std::isfinite(value + weight)) continue;
      votes.emplace_back(value, weight);
      total += weight;
    }
    std::ranges::sort(votes);
    for (const auto& [value, weight] : votes) {
      total -= 2 * weight;
      if (total <= 0) return value;
    }
    return 0;
  }

  void add_fitted(std::vector<Candidate>& best) const {
    const double cols = right_.divisor;
    const double divisor = std::round(
        fitted([&](double sum, double root) { return sum / (root * root - right_.epsilon); }));
    if (divisor >= 1 && divisor < 0x1p40 && divisor != cols) best.push_back(with_divisor(divisor));
    for (const bool is_outside : {false, true}) {
      const double epsilon = fitted([&](double sum, double root) {
        return is_outside ? root - std::sqrt(sum / cols) : root * root - sum / cols;
      });
      for (const int digits : {1, 3}) {
        if (!(epsilon > 0)) continue;
        const double exponent = std::floor(std::log10(epsilon)) - digits + 1;
        const std::string text =
            concat(std::llround(epsilon / std::pow(10, exponent)), "e", std::lround(exponent));
        best.push_back(with_epsilon(read_number(text), is_outside));
      }
    }
  }

  const std::vector<RowFit>& rows_;
  Root right_;
};

Guess guess_of(const Finding& finding, const Root& root) {
  return guess(finding, [root](Trial& trial) {
    if (root.divides_mean) trial.variation.mean_divisor = root.divisor;
    trial.variation.alter = [root](auto, Squares squares, reference::RowStatistic& of) {
      const double share = of.rstd.error / of.rstd.value;
      const double rstd = root.of(squares, double(of.mean));
      of.rstd = {rstd, std::isfinite(share * rstd) ? share * rstd : 0};
    };
  });
}

// A gradient is given its statistics, but has means of its own.
std::vector<Guess> gradient_guesses(std::size_t cols) {
  std::vector<Guess> guesses;
  const auto add = [&](const Finding& finding, double divisor) {
    guesses.push_back(
        guess(finding, [=](Trial& trial) { trial.variation.mean_divisor = divisor; }));
  };
  add({"missing_term",
       "dx lacks the term with the row's mean, as if the statistics were constants."},
      HUGE_VAL);
  std::set<std::size_t> divisors = tile_multiples(cols, true);
  divisors.insert({cols - 1, 1});
  for (const std::size_t divisor : divisors) {
    add({"divisor",
         concat("The means are taken over ", divisor, " columns, not ", cols, "."),
         {{"fits", divisor}, {"given", cols}}},
        double(divisor));
  }
  return guesses;
}

}  // namespace

std::vector<Guess> statistic_guesses(const Trial& trial) {
  if (trial.cols != 0 && trial.op->name.ends_with("Grad")) return gradient_guesses(trial.cols);
  const std::vector<RowFit> rows = trial.variation.alter ? std::vector<RowFit>() : fit_rows(trial);
  if (rows.empty()) return {};
  const bool is_centred =
      std::ranges::any_of(rows, [](const RowFit& row) { return row.statistic.mean != 0; });
  std::vector<Guess> guesses;
  for (auto [finding, root] :
       Candidates(rows, *trial.attribute("epsilon")->get_if<double>()).nearest()) {
    guesses.push_back(guess_of(finding, root));
    for (bool* variant : {&root.divides_mean, &root.sums_padding}) {
      *variant = true;
      if (is_centred && finding.kind == "divisor") guesses.push_back(guess_of(finding, root));
    }
  }
  guesses.push_back(
      guess({"centring", is_centred ? "The rows are not centred: the data fits an RMS norm."
                                    : "The rows are centred: the data fits a LayerNorm."},
            [](Trial& changed) { changed.variation.flips_centring = true; }));
  return guesses;
}

}  // namespace normfuse::cli
