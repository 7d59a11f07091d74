// Casts and arithmetic, element by element.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "normfuse/export.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// Which neighbour a cast picks for a value that the new dtype lacks.
enum class CastMode : std::uint8_t {
  none,   ///< As `rint`.
  rint,   ///< The nearest; of two, the even one.
  floor,  ///< The lower.
  ceil,   ///< The higher.
  round,  ///< The nearest; of two, the one further from zero.
  trunc,  ///< The one nearer to zero.
  odd,    ///< The one whose last bit is 1. Only into a float type.
};

NORMFUSE_API std::string_view name_of(CastMode mode) noexcept;

struct CastOptions {
  CastMode mode = CastMode::none;
  /// Clamps finite values that would overflow to infinity, or wrap around.
  bool saturate = false;
};

struct ArithmeticOptions {
  /// The result's. By default it is the inputs', or float32 if they differ.
  std::optional<DType> dtype{};
};

struct AddOptions {
  double alpha = 1;
  std::optional<DType> dtype{};
};

/// Converts with one rounding.
NORMFUSE_API Tensor cast(const ConstTensorView& x, DType dtype, const CastOptions& options = {});

// These broadcast as NumPy does, compute in float32, and round that to the result's dtype.

/// `fma(alpha, x2, x1)`.
NORMFUSE_API Tensor add(const ConstTensorView& x1, const ConstTensorView& x2,
                        const AddOptions& options = {});
NORMFUSE_API Tensor sub(const ConstTensorView& x1, const ConstTensorView& x2,
                        const ArithmeticOptions& options = {});
NORMFUSE_API Tensor mul(const ConstTensorView& x1, const ConstTensorView& x2,
                        const ArithmeticOptions& options = {});

}  // namespace normfuse
