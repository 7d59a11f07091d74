// What `normfuse check` found, and how it says so.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "check/trial.h"

namespace normfuse::cli {

struct Output {
  std::size_t port;
  std::string name;
  Operand data;
  Tolerance tolerance;
  Judgement judgement{};
};

/// Sums over all outputs, under the promise. The least is the best. Tolerances differ among the
/// roundings, so they only break ties.
struct RoundingMatch {
  std::int64_t beyond_tolerance = 0;
  std::int64_t unequal = 0;
  std::string rounding;
  bool passes = false;

  auto score() const { return std::pair(unequal, beyond_tolerance); }
};

struct Verdict {
  std::string op;
  std::vector<Output> outputs;
  std::string rounding_asked{};
  /// Best first. Empty for an operator that has no roundings.
  std::vector<RoundingMatch> matches{};
  Names unchecked{};
  std::vector<Finding> findings{};
  bool passes = true;
};

void print_as_json(const Verdict& verdict);
void print_as_text(const Verdict& verdict);

}  // namespace normfuse::cli
