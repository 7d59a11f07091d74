#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "normfuse/plan.h"
#include "prototype/checked_call.h"

namespace normfuse {

/// NORMFUSE_VERBOSE, read once.
bool is_verbose();

/// The operator and its inputs.
std::string describe_call(const CheckedCall& call);

/// Times `run`, and writes one line on standard error.
void run_and_report(std::string_view description, const Tiling& tiling, const Context& context,
                    const std::function<void()>& run);

}  // namespace normfuse
