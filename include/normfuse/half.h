// The 16-bit element types, for filling and reading tensors. They have no arithmetic of their own.
// Narrowing rounds once, to nearest, ties to even, whatever the thread's floating-point mode.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>

#include "normfuse/export.h"

namespace normfuse {

/// IEEE 754 binary16.
struct NORMFUSE_API Float16 {
  Float16() = default;
  explicit Float16(float value) noexcept;
  explicit Float16(double value) noexcept;
  explicit Float16(std::integral auto value) noexcept : Float16(static_cast<double>(value)) {}
  operator float() const noexcept;

  std::uint16_t bits;
};

/// The upper half of a float32.
struct NORMFUSE_API BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value) noexcept;
  explicit BFloat16(double value) noexcept;
  explicit BFloat16(std::integral auto value) noexcept : BFloat16(static_cast<double>(value)) {}
  operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  std::uint16_t bits;
};

}  // namespace normfuse
