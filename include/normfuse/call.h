// Any operator, by name. Tensors go in the operator's order, and optional inputs at the end may be
// left off.
#pragma once

#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/export.h"
#include "normfuse/list_view.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// The outputs' dtypes and shapes. Inputs may hold kUnknownLength or be `{kUnknownRank}`.
NORMFUSE_API std::vector<TensorDesc> infer(std::string_view op, ListView<TensorDesc> inputs,
                                           const Attributes& attributes = {});

/// Plans and runs once, into new tensors.
NORMFUSE_API std::vector<Tensor> call(std::string_view op, ListView<ConstTensorView> inputs,
                                      const Attributes& attributes = {});

/// Plans and runs once, into your memory.
NORMFUSE_API void call_into(std::string_view op, ListView<ConstTensorView> inputs,
                            ListView<TensorView> outputs, const Attributes& attributes = {});

}  // namespace normfuse
