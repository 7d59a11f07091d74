// CANN's dtypes and formats in the library's terms.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "acl/acl_base.h"
#include "normfuse/tensor.h"

namespace normfuse::cann {

// By the number that acl and GE share; none where there is no counterpart.

DType find_dtype(std::int64_t type);
std::optional<Format> find_format(int format);

// `name` is the tensor's, for the Error when there is no counterpart.

DType to_dtype(aclDataType type, std::string_view name);

/// The dtype must have one.
aclDataType to_acl_type(DType dtype);

/// Clients put any unblocked format on plain row-major data, so those all give `Format::nd`.
Format to_format(aclFormat format, std::string_view name);

}  // namespace normfuse::cann
