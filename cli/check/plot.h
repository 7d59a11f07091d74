#pragma once

#include <string>

#include "check/trial.h"

namespace normfuse::cli {

/// An SVG with a map of each output's wrong elements, and their shares by row and by column.
std::string plot_errors(const Trial& trial, const Outcome& outcome);

}  // namespace normfuse::cli
