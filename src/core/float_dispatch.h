#pragma once

#include "normfuse/dtype.h"

namespace normfuse {

/// Throws. Only a prototype that allows more than its kernel has can lead here.
[[noreturn]] void refuse_dtype(DType dtype);

}  // namespace normfuse

/// The version for `dtype` of a function template whose last parameter is one of the float types.
/// Any other dtype is an Error, so that a new one is never read as an old one.
// NOLINTBEGIN(bugprone-macro-parentheses): a template's name cannot be in parentheses
#define NORMFUSE_FOR_DTYPE(function, dtype, ...)                                \
  ((dtype) == DType::float16    ? &function<__VA_OPT__(__VA_ARGS__, ) Float16>  \
   : (dtype) == DType::bfloat16 ? &function<__VA_OPT__(__VA_ARGS__, ) BFloat16> \
   : (dtype) == DType::float32  ? &function<__VA_OPT__(__VA_ARGS__, ) float>    \
                                : (refuse_dtype(dtype), nullptr))
// NOLINTEND(bugprone-macro-parentheses)
