// A cause is named only if the reference, given that fault, has the kernel's outputs. Causes with
// no free number are tried first, since one that fits a number to each row would fit them too.
#include "check/diagnosis.h"

#include <algorithm>

#include "check/guesses.h"
#include "check/patterns.h"

namespace normfuse::cli {
namespace {

using Guesses = std::vector<Guess>;

// A fault explains errors if it leaves no more than one in so many.
constexpr std::int64_t kLeastGain = 50;
constexpr std::int64_t kLeastFar = 8;
constexpr std::int64_t kLeastRowsForPairs = 4;
constexpr std::int64_t kLeastErrorsForPairs = 8;
constexpr std::int64_t kMostElementsForPairs = 1 << 20;

bool explains_all(const Outcome& before, const Outcome& after) {
  return after.astray <= before.astray / kLeastGain;
}

bool explains_large_errors(const Outcome& before, const Outcome& after) {
  return before.far >= kLeastFar && after.far <= before.far / kLeastGain;
}

Trial with(Trial trial, const Guess& fault) {
  fault(trial);
  return trial;
}

Guesses operator+(Guesses first, const Guesses& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The first that leaves the least wrong, if that is little enough.
Guesses best_of(const Trial& trial, const Guesses& guesses, const Outcome& before,
                bool (*is_enough)(const Outcome&, const Outcome&)) {
  Guesses best;
  std::int64_t least = INT64_MAX;
  for (auto each = guesses.begin(); each != guesses.end() && least > 0; ++each) {
    const Outcome after = with(trial, *each).outcome();
    if (after.astray >= least || !is_enough(before, after)) continue;
    least = after.astray;
    best = {*each};
  }
  return best;
}

// A rounding and one more fault, of those that `others(trial)` gives.
template <class Others>
Guesses find_pair(const Trial& trial, const Outcome& before, const Others& others) {
  if (before.astray < kLeastErrorsForPairs ||
      count_elements(trial.output_descs[0].shape) > kMostElementsForPairs)
    return {};
  for (const Guess& rounding : rounding_guesses(trial)) {
    const Trial rounded_so = with(trial, rounding);
    const Guesses other = best_of(rounded_so, others(rounded_so), before, explains_all);
    if (!other.empty()) return Guesses{rounding} + other;
  }
  return {};
}

// In the order in which to apply them.
Guesses find_exact_faults(const Trial& trial, bool may_have_large_fault = true) {
  const Outcome before = trial.outcome();
  if (before.astray == 0) return {};
  const Guesses of_arguments = quantiser_guesses(trial) + argument_guesses(trial);
  const Guesses of_statistic = statistic_guesses(trial);
  Guesses found =
      best_of(trial, rounding_guesses(trial) + of_arguments + of_statistic, before, explains_all);
  if (found.empty() && may_have_large_fault) {
    found = best_of(trial, of_arguments, before, explains_large_errors);
    if (!found.empty()) return found + find_exact_faults(with(trial, found[0]), false);
  }
  return found;
}

// With few rows, one of so many pairs would fit by chance.
Guesses find_exact_pair(const Trial& trial) {
  if (count_elements(trial.output_descs[0].shape) < kLeastRowsForPairs * trial.cols) return {};
  return find_pair(trial, trial.outcome(),
                   [](const Trial& of) { return rounding_guesses(of) + statistic_guesses(of); });
}

Guesses find_row_faults(const Trial& trial) {
  if (trial.attribute("epsilon") == nullptr) return {};
  const Outcome before = trial.outcome();
  // A row's factor would show in its scale.
  const bool has_right_scale = trial.op->outputs[0].name == "q" && trial.outputs[1].is_given() &&
                               before.outputs[1].astray == 0;
  if (before.astray == 0 || has_right_scale) return {};
  const Guesses alone = best_of(trial, {fit_each_row}, before, explains_all);
  return alone.empty()
             ? find_pair(trial, before, [](const Trial&) { return Guesses{fit_each_row}; })
             : alone;
}

class Diagnosis {
 public:
  Diagnosis(const Trial& trial, const std::vector<reference::Expected>& expected,
            const Outcome& outcome)
      : trial_(trial), expected_(expected), outcome_(outcome) {}

  std::vector<Finding> run() const {
    const Trial sample = trial_.sample(outcome_);
    if (auto found = confirm(find_exact_faults(sample)); !found.empty()) return found;
    std::vector<Finding> found;
    for (std::size_t port = 0; port < trial_.outputs.size(); ++port) {
      if (outcome_.outputs[port].far == 0) continue;
      if (auto misplaced = find_misplacement(trial_, expected_, port)) found.push_back(*misplaced);
    }
    return found.empty() ? from_patterns(&sample) : found;
  }

 private:
  // The findings, if faults that fit a sample fit all of the data.
  std::vector<Finding> confirm(const Guesses& faults) const {
    if (faults.empty()) return {};
    Trial faulty = trial_;
    std::vector<Finding> found;
    for (const Guess& fault : faults) found.push_back(fault(faulty));
    // A rounding is applied first, but matters least.
    std::ranges::stable_partition(
        found, [](const Finding& each) { return !each.kind.starts_with("rounding"); });
    const std::vector<reference::Expected> expected = faulty.evaluate();
    const Outcome after = faulty.judge_all(expected);
    if (!explains_all(outcome_, after)) {
      if (!explains_large_errors(outcome_, after) || faulty.variation.alter) return {};
      if (!after.passes)
        std::ranges::copy(Diagnosis(faulty, expected, after).from_patterns(nullptr),
                          std::back_inserter(found));
    }
    found[0].evidence.update({{"wrong_elements", outcome_.astray}, {"left_wrong", after.astray}});
    return found;
  }

  // The others' errors may follow from those of the sum, which is the last output.
  std::size_t output_to_explain() const {
    const auto weight = [&](std::size_t port) {
      const Judgement& found = outcome_.outputs[port];
      return std::tuple(!found.passes(), trial_.op->outputs[port].name == "x", found.astray);
    };
    std::size_t best = 0;
    for (std::size_t port = 1; port < trial_.outputs.size(); ++port)
      best = weight(port) > weight(best) ? port : best;
    return best;
  }

  // With a sample, the costly guesses are tried too, unless the pattern speaks against them.
  std::vector<Finding> from_patterns(const Trial* sample) const {
    const std::size_t port = output_to_explain();
    const Judgement& judgement = outcome_.outputs[port];
    const std::vector<Pattern> patterns =
        find_confinements(trial_.op->outputs[port].name, judgement, trial_.cols_of(port));
    const std::optional<Finding> filler = find_filler(trial_, expected_[port], judgement, port);
    if (filler && filler->kind == "subnormals") return {*filler};
    const bool is_by_column =
        !patterns.empty() && patterns[0].finding.kind == "columns" && patterns[0].is_regular;
    std::vector<Finding> of_rows;
    if (sample != nullptr && !filler && !is_by_column) {
      if (auto pair = confirm(find_exact_pair(*sample)); !pair.empty()) return pair;
      of_rows = confirm(find_row_faults(*sample));
    }

    std::vector<Finding> found;
    for (const Pattern& pattern : patterns) {
      if (pattern.is_regular || of_rows.empty()) found.push_back(pattern.finding);
    }
    std::ranges::copy(of_rows, std::back_inserter(found));
    if (filler) found.push_back(*filler);
    if (found.empty()) found.push_back(describe_errors(trial_, expected_[port], judgement, port));
    return found;
  }

  const Trial& trial_;
  const std::vector<reference::Expected>& expected_;
  const Outcome& outcome_;
};

}  // namespace

std::vector<Finding> diagnose(const Trial& trial, const std::vector<reference::Expected>& expected,
                              const Outcome& outcome) {
  return outcome.passes ? std::vector<Finding>() : Diagnosis(trial, expected, outcome).run();
}

}  // namespace normfuse::cli
