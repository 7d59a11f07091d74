// For the value of a scalar. It has no arithmetic of its own.
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
namespace op {

struct bfloat16 {
  bfloat16() = default;
  /// To nearest, ties to even.
  bfloat16(float number) {
    uint32_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    value =
        static_cast<uint16_t>((is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
  }

  operator float() const {
    const uint32_t bits = static_cast<uint32_t>(value) << 16;
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return number;
  }

  uint16_t value;
};

}  // namespace op
#endif
