// GE's descs and tensors in the library's terms. An Error's message lacks its subject.
#pragma once

#include <cstdint>

#include "graph/tensor.h"
#include "normfuse/tensor.h"

namespace normfuse::cann {

DType dtype_of(std::int64_t ge_type);

/// What a port's desc says. The dtype is `none` if it was never set, and the rank is unknown if
/// there are no dims, since clients write `Shape()` where they mean only to set a format.
TensorDesc declared_by(const ge::TensorDesc& desc);

/// Checks that the data has the desc's size.
ConstTensorView view_of(const ge::Tensor& tensor);

/// Takes over the memory. `label` is the format to report for plain data.
ge::Tensor to_ge_tensor(Tensor tensor, ge::Format label);

}  // namespace normfuse::cann
