#pragma once

#include <string_view>

#include "normfuse/plan.h"

namespace normfuse::cann {

/// The product is that of NORMFUSE_SOC. Clients plan anew for every call, but a model has only a
/// few different ones, so the most recent are kept. `op` must be a static string.
Plan cached_plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
                 const Attributes& attributes, bool is_held_to_product);

}  // namespace normfuse::cann
