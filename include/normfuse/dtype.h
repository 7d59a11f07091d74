#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "normfuse/export.h"

namespace normfuse {

/// Later releases may add dtypes.
enum class DType : std::uint8_t {
  none,  ///< Stands for an optional tensor that is left out.
  float64,
  float32,
  float16,
  bfloat16,
  int64,
  int32,
  int16,
  int8,
  uint8,
  boolean,
  float8_e4m3fn,
  float8_e5m2,
};

/// Bytes per element; 0 for `none`.
constexpr std::size_t size_of(DType dtype) noexcept {
  switch (dtype) {
    case DType::float64:
    case DType::int64:
      return 8;
    case DType::float32:
    case DType::int32:
      return 4;
    case DType::float16:
    case DType::bfloat16:
    case DType::int16:
      return 2;
    case DType::int8:
    case DType::uint8:
    case DType::boolean:
    case DType::float8_e4m3fn:
    case DType::float8_e5m2:
      return 1;
    case DType::none:
      break;
  }
  return 0;
}

/// As NumPy spells it: "float16", "bool".
NORMFUSE_API std::string_view name_of(DType dtype) noexcept;

}  // namespace normfuse
