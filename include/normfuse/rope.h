// Rotary position embedding.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "normfuse/norms.h"

namespace normfuse {

/// Which of the turned columns make a pair.
enum class RopeStyle : std::uint8_t {
  half,   ///< Those at the same place in the two halves, as in Llama.
  pairs,  ///< Neighbours, as in GPT-J.
};

NORMFUSE_API std::string_view name_of(RopeStyle style) noexcept;

// `rotary_dim` is how many leading columns are turned: by default all.

struct NORMFUSE_API RopeOptions {
  RopeStyle style = RopeStyle::half;
  std::optional<int> rotary_dim{};
  /// `unfused` rounds both products and their sum, and `once` only the sum.
  Rounding rounding = Rounding::unfused;

  operator Attributes() const;
};

struct NORMFUSE_API RopeGradOptions {
  RopeStyle style = RopeStyle::half;
  std::optional<int> rotary_dim{};

  operator Attributes() const;
};

struct NORMFUSE_API RmsNormRopeOptions {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  RopeStyle style = RopeStyle::half;
  std::optional<int> rotary_dim{};
  Rounding rope_rounding = Rounding::unfused;

  operator Attributes() const;
};

/// Turns pairs of columns on x's last axis. cos and sin have an entry for each turned column or for
/// each pair, and their other axes broadcast against x's.
NORMFUSE_API Tensor rope(const ConstTensorView& x, const ConstTensorView& cos,
                         const ConstTensorView& sin, const RopeOptions& options = {});

/// The gradient of x.
NORMFUSE_API Tensor rope_grad(const ConstTensorView& dy, const ConstTensorView& cos,
                              const ConstTensorView& sin, const RopeGradOptions& options = {});

/// `rms_norm` over the last axis and then `rope`, with their bits. gamma may be `{}`.
NORMFUSE_API RmsNormResult rms_norm_rope(const ConstTensorView& x, const ConstTensorView& gamma,
                                         const ConstTensorView& cos, const ConstTensorView& sin,
                                         const RmsNormRopeOptions& options = {});

}  // namespace normfuse
