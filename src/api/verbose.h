#pragma once

#include "normfuse/plan.h"
#include "prototype/checked_call.h"

namespace normfuse {

/// NORMFUSE_VERBOSE, read once.
bool is_verbose();

/// One line on standard error.
void report_call(const CheckedCall& call, const Tiling& tiling, int threads, double microseconds);

}  // namespace normfuse
