// Integer or exact arithmetic only, so the thread's floating-point mode has no say.
#include "normfuse/half.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "normfuse/float8.h"

namespace normfuse {
namespace {

constexpr std::uint32_t kMagnitude = 0x7FFFFFFF;
constexpr std::uint32_t kInfinity = 0x7F800000;
constexpr std::uint32_t kExponentGap = (127 - 15) << 23;

std::uint32_t shift_to_nearest_even(std::uint32_t bits, std::uint32_t shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

std::uint32_t float16_magnitude(std::uint32_t magnitude) {
  if (magnitude > kInfinity) return 0x7E00;
  if (magnitude >= kExponentGap + (1U << 23)) {
    return std::min(shift_to_nearest_even(magnitude - kExponentGap, 13), 0x7C00U);
  }
  const std::uint32_t significand = (magnitude & 0x7FFFFF) | 0x800000;
  return shift_to_nearest_even(significand, std::min(126 - (magnitude >> 23), 31U));
}

// Truncates, and sets the last bit if anything was lost. That leaves a later, shorter rounding all
// that it needs to come out as if it were the only one.
float round_to_odd(double value) {
  const auto wide = std::bit_cast<std::uint64_t>(value);
  const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023 + 127;
  const std::uint64_t fraction = wide & ((std::uint64_t{1} << 52) - 1);
  std::uint32_t magnitude = kInfinity;
  if (exponent < 255) {
    const std::uint64_t significand = (wide << 1) == 0 ? 0 : fraction | std::uint64_t{1} << 52;
    const int shift = std::min(29 + std::max(1 - exponent, 0), 63);
    const bool inexact = (significand >> shift << shift) != significand;
    magnitude =
        (std::max(exponent - 1, 0) << 23) + static_cast<std::uint32_t>(significand >> shift);
    magnitude |= inexact ? 1 : 0;
  } else if ((wide << 1) > std::uint64_t{0x7FF} << 53) {
    magnitude |= 0x400000;
  }
  return std::bit_cast<float>(magnitude | static_cast<std::uint32_t>(wide >> 63 << 31));
}

}  // namespace

Float16::Float16(double value) noexcept : Float16(round_to_odd(value)) {}
BFloat16::BFloat16(double value) noexcept : BFloat16(round_to_odd(value)) {}

Float16::Float16(float value) noexcept {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(((wide >> 16) & 0x8000) | float16_magnitude(wide & kMagnitude));
}

Float16::operator float() const noexcept {
  const std::uint32_t magnitude = bits & 0x7FFFU;
  std::uint32_t wide = (magnitude << 13) + kExponentGap;
  if (magnitude >= 0x7C00) wide |= kInfinity;
  if (magnitude < 0x400) {
    wide = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  }
  return std::bit_cast<float>(wide | (bits & 0x8000U) << 16);
}

Float8E5M2::operator float() const noexcept {
  return std::bit_cast<Float16>(static_cast<std::uint16_t>(bits << 8));
}

// In float16's places its bits stand for a 256th of its value.
Float8E4M3FN::operator float() const noexcept {
  const int magnitude = (bits & 0x7F) == 0x7F ? 0x7E00 : (bits & 0x7F) << 7;
  return 256 * std::bit_cast<Float16>(static_cast<std::uint16_t>((bits & 0x80) << 8 | magnitude));
}

BFloat16::BFloat16(float value) noexcept {
  const auto wide = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (wide & kMagnitude) > kInfinity;
  bits = static_cast<std::uint16_t>(is_nan ? (wide >> 16) | 0x40 : shift_to_nearest_even(wide, 16));
}

}  // namespace normfuse
