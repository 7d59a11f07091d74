// The 8-bit element types, for reading tensors. Cast and Quantize make them.
#pragma once

#include <cstdint>

#include "normfuse/export.h"

namespace normfuse {

/// 4 bits of exponent and 3 of fraction. Its largest value is 448, and it has NaN but no Inf.
struct NORMFUSE_API Float8E4M3FN {
  operator float() const noexcept;

  std::uint8_t bits;
};

/// The upper half of a float16. Its largest value is 57344.
struct NORMFUSE_API Float8E5M2 {
  operator float() const noexcept;

  std::uint8_t bits;
};

}  // namespace normfuse
