// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>

#include "files/stored_tensor.h"

namespace normfuse::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// The result points into `file`. A 2-byte void type is bfloat16, as ml_dtypes saves it.
StoredTensor parse_npy(std::string_view file);

/// What goes before the elements of a row-major tensor.
std::string npy_header(const TensorDesc& desc);

}  // namespace normfuse::cli
