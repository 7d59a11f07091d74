// Working out from a kernel's outputs which rstd and mean it had for each row.
#pragma once

#include <vector>

#include "check/trial.h"

namespace normfuse::cli {

struct RowFit {
  /// The reference's.
  reference::RowStatistic statistic;
  /// As the reference has them, for the first rows only.
  std::vector<double> squares{};
  bool is_wrong = false;
  /// The kernel's rstd over the reference's, and how far its mean lies above, in deviations. Their
  /// errors are standard deviations.
  reference::Bounded factor{1};
  reference::Bounded shift{0};
};

/// Empty for an operator that finds no rstd.
std::vector<RowFit> fit_rows(const Trial& trial);

}  // namespace normfuse::cli
