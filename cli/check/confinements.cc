// Finds the shortest description of the columns, or the rows, that have wrong elements.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "check/patterns.h"

namespace normfuse::cli {
namespace {

constexpr std::int64_t kLongestPeriod = 1024;
constexpr std::int64_t kLeastPeriods = 4;
constexpr std::size_t kMostListed = 8;

double log_choose(double all, double some) {
  return std::lgamma(all + 1) - std::lgamma(some + 1) - std::lgamma(all - some + 1);
}

using Indices = std::vector<std::int64_t>;

struct Description {
  std::string text;
  Json evidence;
  /// How many of the indices it covers.
  double covered;
  /// The logarithm of how many descriptions there are like it.
  double cost;
};

std::string listed(const Indices& indices) {
  Names runs;
  std::size_t first = 0;
  for (std::size_t last = 0; first < indices.size() && runs.size() < kMostListed; first = ++last) {
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    runs.push_back(last == first ? text_of(indices[first])
                                 : concat(indices[first], " to ", indices[last]));
  }
  if (first < indices.size()) runs.push_back(concat(indices.size() - first, " more"));
  return join(runs, " and ");
}

std::vector<Description> descriptions_of(const Indices& wrong, std::int64_t length,
                                         const std::string& noun) {
  const std::int64_t first = wrong.front();
  const std::int64_t count = wrong.back() - first + 1;
  const bool is_at_end = wrong.back() == length - 1;
  const double cost_of_index = std::log(double(length));
  std::string range =
      count == 1 ? concat(noun, " ", first) : concat(noun, "s ", first, " to ", wrong.back());
  if (is_at_end && count > 1)
    range = concat("the last ", count, " ", noun, "s, from ", first, " on");
  std::vector<Description> all{{range, Json::object(), double(count),
                                (first == 0 || is_at_end || count == 1 ? 1 : 2) * cost_of_index}};

  for (std::int64_t period = 2; period <= std::min(length / kLeastPeriods, kLongestPeriod);
       ++period) {
    std::vector<bool> is_hit(period);
    for (const std::int64_t index : wrong) is_hit[index % period] = true;
    Indices places;
    double covered = 0;
    for (std::int64_t place = 0; place < period; ++place) {
      if (!is_hit[place]) continue;
      places.push_back(place);
      covered += std::ceil(double(length - place) / double(period));
    }
    const double cost =
        2 * std::log(double(period)) +
        std::min(log_choose(double(period), double(places.size())),
                 places.back() - places.front() + 1 == std::ssize(places) ? std::log(double(period))
                                                                          : HUGE_VAL);
    all.push_back(
        {concat(noun, places.size() > 1 ? "s " : " ", listed(places), " of every ", period),
         {{"period", period}, {"places", places}},
         covered,
         cost});
  }
  const Indices some(wrong.begin(), wrong.begin() + std::min(std::ssize(wrong), kLongestPeriod));
  all.push_back({concat(noun, "s ", listed(wrong)),
                 {{"indices", some}},
                 double(wrong.size()),
                 cost_of_index + log_choose(double(length), double(wrong.size()))});
  return all;
}

struct Confinement {
  Pattern pattern;
  double share;
};

// `counts` has the wrong elements of each column or row, which has `across` elements.
std::optional<Confinement> confine(const std::string& output, const std::string& noun,
                                   const Indices& counts, std::int64_t across) {
  Indices wrong;
  for (std::int64_t index = 0; index < std::ssize(counts); ++index) {
    if (counts[index] > 0) wrong.push_back(index);
  }
  if (wrong.empty() || wrong.size() == counts.size()) return std::nullopt;
  const auto elements = double(std::accumulate(counts.begin(), counts.end(), std::int64_t{0}));
  const std::vector<Description> all = descriptions_of(wrong, std::ssize(counts), noun);
  const auto length_of = [&](const Description& each) {
    return each.cost + log_choose(each.covered, double(wrong.size()));
  };
  const Description& best = *std::ranges::min_element(all, {}, length_of);
  const double share = best.covered / double(counts.size());
  // The chance that errors which fall anywhere would all fall there. Tails are suspect beforehand.
  const double log_chance = elements * std::log(share) + best.cost;
  if (log_chance >
      std::log(wrong.back() + 1 == std::ssize(counts) && &best == &all.front() ? 1e-1 : 1e-4))
    return std::nullopt;

  Json evidence{{"output", output},
                {"first", wrong.front()},
                {"last", wrong.back()},
                {"count", wrong.size()}};
  evidence.update(best.evidence);
  const bool is_dense = share < 0.8 && best.covered == double(wrong.size()) &&
                        elements > best.covered * double(across) / 2;
  const bool is_regular =
      &best != &all.back() && (is_dense || length_of(best) < length_of(all.back()) - std::log(1e3));
  return Confinement{
      {{noun + "s", concat(output, " is wrong only in ", best.text, "."), evidence}, is_regular},
      share};
}

}  // namespace

std::vector<Pattern> find_confinements(const std::string& output, const Judgement& judgement,
                                       std::int64_t cols) {
  const std::int64_t rows = judgement.elements / cols;
  std::vector<Confinement> found;
  // Small errors everywhere must not hide where the large ones are.
  for (const Mark least : {Mark::astray, Mark::far}) {
    if (std::ranges::any_of(found, [](const Confinement& each) { return each.pattern.is_regular; }))
      break;
    Indices by_column(cols);
    Indices by_row(rows);
    for (std::int64_t i = 0; i < judgement.elements; ++i) {
      if (judgement.marks[i] >= least) ++by_column[i % cols], ++by_row[i / cols];
    }
    for (const auto& each :
         {confine(output, "column", by_column, rows), confine(output, "row", by_row, cols)}) {
      if (each && (least == Mark::astray || each->pattern.is_regular)) found.push_back(*each);
    }
  }
  std::ranges::stable_sort(found, {}, [](const Confinement& each) {
    return std::pair(!each.pattern.is_regular, each.share);
  });
  std::vector<Pattern> patterns(found.size());
  std::ranges::transform(found, patterns.begin(), &Confinement::pattern);
  return patterns;
}

}  // namespace normfuse::cli
