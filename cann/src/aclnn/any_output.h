#pragma once

#include <functional>

#include "aclnn/call.h"

namespace normfuse::cann {

/// Calls `write(to)` to add the steps that make an output, which may have any strides. `to` is that
/// output if `is_direct`, and else scratch space from which it is copied.
void write_output(Call& call, Call::Operand output, bool is_direct,
                  const std::function<void(Call::Operand)>& write);

bool is_contiguous(const TensorDesc& desc);

}  // namespace normfuse::cann
