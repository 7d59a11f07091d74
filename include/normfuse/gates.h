// The operators that multiply by an activated gate.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "normfuse/norms.h"

namespace normfuse {

/// What is done to a gate.
enum class Activation : std::uint8_t {
  silu,
  sigmoid,
  gelu,       ///< With erf.
  gelu_tanh,  ///< The approximation with tanh.
};

NORMFUSE_API std::string_view name_of(Activation activation) noexcept;

/// Where a gated norm multiplies by its gate.
enum class GateOrder : std::uint8_t {
  after,   ///< The norm's result, as Qwen3-Next does.
  before,  ///< The norm's input, as Mamba2 does.
};

NORMFUSE_API std::string_view name_of(GateOrder order) noexcept;

struct NORMFUSE_API GatedActivationOptions {
  Activation activation = Activation::silu;
  /// `unfused` rounds the activation and the product, and `once` only the product.
  Rounding rounding = Rounding::unfused;

  operator Attributes() const;
};

struct NORMFUSE_API GatedActivationGradOptions {
  Activation activation = Activation::silu;

  operator Attributes() const;
};

struct NORMFUSE_API GatedRmsNormOptions {
  double epsilon = 1e-6;
  GateOrder order = GateOrder::after;
  Activation activation = Activation::silu;
  Rounding rounding = Rounding::unfused;
  std::optional<int> axes{};
  std::optional<DType> dtype{};

  operator Attributes() const;
};

struct NORMFUSE_API GatedRmsNormGradOptions {
  GateOrder order = GateOrder::after;
  Activation activation = Activation::silu;
  std::optional<int> axes{};

  operator Attributes() const;
};

struct GatedActivationGradResult {
  Tensor dgate;
  Tensor dup;
};

struct GatedRmsNormGradResult {
  Tensor dx;
  Tensor dgate;
  Tensor dgamma;
};

/// `act(gate) * up`. Pass a packed projection as two views.
NORMFUSE_API Tensor gated_activation(const ConstTensorView& gate, const ConstTensorView& up,
                                     const GatedActivationOptions& options = {});

NORMFUSE_API GatedActivationGradResult
gated_activation_grad(const ConstTensorView& dy, const ConstTensorView& gate,
                      const ConstTensorView& up, const GatedActivationGradOptions& options = {});

/// RMS-normalises x, and multiplies by the activated gate after that or before.
NORMFUSE_API RmsNormResult gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                                          const ConstTensorView& gamma = {},
                                          const GatedRmsNormOptions& options = {});

NORMFUSE_API GatedRmsNormGradResult
gated_rms_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                    const ConstTensorView& gate, const ConstTensorView& rstd,
                    const ConstTensorView& gamma = {}, const GatedRmsNormGradOptions& options = {});

}  // namespace normfuse
