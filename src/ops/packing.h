#pragma once

#include <memory>

#include "prototype/checked_call.h"

namespace normfuse {

/// The operator's kernel. Where it cannot take an input's strides, it gets a row-major copy in the
/// workspace. `call` must outlive it.
std::unique_ptr<const Kernel> plan_with_packing(const CheckedCall& call,
                                                const PlanOptions& options);

}  // namespace normfuse
