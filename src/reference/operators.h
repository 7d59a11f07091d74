#pragma once

#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/list_view.h"
#include "reference/statistics.h"

namespace normfuse::reference {

/// The outputs of any built-in operator. The call must be valid, and must spell out the attributes
/// that have defaults, with floats as doubles. `found_scales` is as in Settings.
std::vector<Expected> evaluate_call(std::string_view op, ListView<ConstTensorView> inputs,
                                    ListView<TensorDesc> outputs, const Attributes& attributes,
                                    const Variation& variation = {},
                                    const ConstTensorView& found_scales = {});

}  // namespace normfuse::reference
