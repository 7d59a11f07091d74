// Kinds of dtype. The enumerators' order says nothing of them, since new ones go last.
#pragma once

#include <array>

#include "normfuse/dtype.h"

namespace normfuse {

inline constexpr std::array kAllDTypes{DType::float64,  DType::float32,       DType::float16,
                                       DType::bfloat16, DType::int64,         DType::int32,
                                       DType::int16,    DType::int8,          DType::uint8,
                                       DType::boolean,  DType::float8_e4m3fn, DType::float8_e5m2};

/// One of the three in which operators compute.
constexpr bool is_float_type(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16;
}

constexpr bool is_float8(DType dtype) {
  return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2;
}

/// bool is one too.
constexpr bool is_integer(DType dtype) { return dtype >= DType::int64 && dtype <= DType::boolean; }

}  // namespace normfuse
