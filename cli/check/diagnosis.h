#pragma once

#include <vector>

#include "check/trial.h"

namespace normfuse::cli {

/// Why a trial's outputs do not pass, with the likeliest cause first. `expected` and `outcome` are
/// its own.
std::vector<Finding> diagnose(const Trial& trial, const std::vector<reference::Expected>& expected,
                              const Outcome& outcome);

}  // namespace normfuse::cli
