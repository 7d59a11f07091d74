#pragma once

#include <memory>

#include "prototype/checked_call.h"

namespace normfuse {

/// The operator's kernel. Where it cannot take an input's strides, it gets a row-major copy in the
/// workspace. `call` must outlive it.
std::unique_ptr<const Kernel> plan_with_packing(const CheckedCall& call,
                                                const PlanOptions& options);

/// For a planner that takes any strides on some device, but only dense rows on this one. The other
/// inputs are copied, and it is called again. Null if there are none.
std::unique_ptr<const Kernel> plan_with_dense_rows(const Signature& signature,
                                                   const PlanOptions& options);

}  // namespace normfuse
