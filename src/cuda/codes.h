// int8 and fp8. sm_80 has no instruction for the second, so it is integer arithmetic on every GPU.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "cuda/primitives.h"
#include "normfuse/dtype.h"

namespace normfuse::cuda {

NORMFUSE_DEVICE float largest_code(DType codes) {
  return codes == DType::int8 ? 127.0F : codes == DType::float8_e4m3fn ? 448.0F : 57344.0F;
}

struct Float8Format {
  NORMFUSE_DEVICE explicit Float8Format(DType dtype)
      : is_e4m3(dtype == DType::float8_e4m3fn),
        dropped_bits(is_e4m3 ? 20 : 21),
        least_normal(is_e4m3 ? 0x1p-6F : 0x1p-14F),
        step(is_e4m3 ? 0x1p-9F : 0x1p-16F) {}

  /// To nearest, ties to even. What overflows is NaN in e4m3fn, and Inf in e5m2.
  NORMFUSE_DEVICE std::uint32_t narrow(float value) const {
    constexpr std::uint32_t kNan = 0x7F;
    const float size = std::abs(value);
    const auto bits = std::bit_cast<std::uint32_t>(size);
    const std::uint32_t half = 1U << (dropped_bits - 1);
    const std::uint32_t normal =
        (bits + half - 1 + (bits >> dropped_bits & 1) - rebias()) >> dropped_bits;
    // The sum's last place is the format's step, so the adder does the rounding.
    const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(size + 0x1p23F * step) & 0xFF;
    const std::uint32_t overflow = is_e4m3 || std::isnan(value) ? kNan : 0x7C;
    const std::uint32_t code = size < least_normal ? subnormal
                               : normal < overflow ? normal
                                                   : overflow;
    return code | (std::bit_cast<std::uint32_t>(value) >> 24 & 0x80);
  }

  NORMFUSE_DEVICE float widen(std::uint32_t code) const {
    const std::uint32_t size = code & 0x7F;
    const auto normal = std::bit_cast<float>((size << dropped_bits) + rebias());
    float value = normal < least_normal ? static_cast<float>(size) * step : normal;
    if (size >= (is_e4m3 ? 0x7F : 0x7C)) value = size == 0x7C ? INFINITY : NAN;
    return (code & 0x80) != 0 ? -value : value;
  }

  /// From its exponent field to float32's.
  NORMFUSE_DEVICE std::uint32_t rebias() const { return (is_e4m3 ? 127 - 7 : 127 - 15) << 23; }

  bool is_e4m3;
  int dropped_bits;
  float least_normal;
  float step;
};

/// The byte for a quotient, which is clamped to the finite codes.
NORMFUSE_DEVICE std::uint32_t code_of(float quotient, DType codes) {
  const float most = largest_code(codes);
  const float least = codes == DType::int8 ? -128 : -most;
  const float bounded = quotient > most ? most : quotient < least ? least : quotient;
  if (codes != DType::int8) return Float8Format(codes).narrow(bounded);
  return std::isnan(bounded) ? 0 : std::bit_cast<std::uint32_t>(bounded + 0x1.8p23F) & 0xFF;
}

}  // namespace normfuse::cuda
