// The faults that a diagnosis tries. Each list has the likeliest first.
#pragma once

#include <vector>

#include "check/trial.h"

namespace normfuse::cli {

/// Another `rounding`, or conversions that do not round to nearest.
std::vector<Guess> rounding_guesses(const Trial& trial);

/// Another value of an attribute, or an input that is left out, swapped or misread.
std::vector<Guess> argument_guesses(const Trial& trial);

/// Another way from values to a scale and codes.
std::vector<Guess> quantiser_guesses(const Trial& trial);

/// Formulas for the rows' statistics that come near what the outputs show.
std::vector<Guess> statistic_guesses(const Trial& trial);

/// Gives each wrong row whichever rstd and mean fit it best.
Finding fit_each_row(Trial& trial);

}  // namespace normfuse::cli
