// Quantising to int8 or fp8, alone and as the end of another operator.
#pragma once

#include <cstdint>
#include <optional>

#include "normfuse/gates.h"

namespace normfuse {

/// What was worked out beforehand, if anything. Each is one number, or one for each column.
struct Calibration {
  /// The values are multiplied by it first.
  ConstTensorView smooth{};
  /// Takes the place of the scales that are found from the values.
  ConstTensorView fixed_scale{};
  /// Added to the quotient. It needs a fixed scale and int8.
  ConstTensorView zero_point{};
};

// In all these options `dtype` is that of the codes: int8, float8_e4m3fn or float8_e5m2. `group` is
// how many columns share a scale, by default all of the last axis. With the rounding `once`, a
// result is quantised from float32.

struct NORMFUSE_API QuantizeOptions {
  DType dtype = DType::int8;
  std::optional<std::int64_t> group{};

  operator Attributes() const;
};

/// Also for AddRmsNormQuant.
struct NORMFUSE_API RmsNormQuantOptions {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  std::optional<int> axes{};
  DType dtype = DType::int8;
  std::optional<std::int64_t> group{};

  operator Attributes() const;
};

struct NORMFUSE_API LayerNormQuantOptions {
  double epsilon = 1e-5;
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  std::optional<int> axes{};
  DType dtype = DType::int8;
  std::optional<std::int64_t> group{};

  operator Attributes() const;
};

struct NORMFUSE_API GatedActivationQuantOptions {
  Activation activation = Activation::silu;
  Rounding rounding = Rounding::unfused;
  DType dtype = DType::int8;
  std::optional<std::int64_t> group{};

  operator Attributes() const;
};

/// `q * scale` gives the values back. With a fixed scale, `scale` is no tensor.
struct QuantizeResult {
  Tensor q;
  Tensor scale;
};

struct AddRmsNormQuantResult {
  Tensor q;
  Tensor scale;
  Tensor x;
};

NORMFUSE_API QuantizeResult quantize(const ConstTensorView& x, const QuantizeOptions& options = {},
                                     const Calibration& calibration = {});

// Each of these has the bits of its operator followed by `quantize`. In the first two, `beta` is
// added before the norm's last rounding.

NORMFUSE_API QuantizeResult rms_norm_quant(const ConstTensorView& x,
                                           const ConstTensorView& gamma = {},
                                           const ConstTensorView& beta = {},
                                           const RmsNormQuantOptions& options = {},
                                           const Calibration& calibration = {});

NORMFUSE_API AddRmsNormQuantResult add_rms_norm_quant(const ConstTensorView& x1,
                                                      const ConstTensorView& x2,
                                                      const ConstTensorView& gamma,
                                                      const ConstTensorView& beta = {},
                                                      const RmsNormQuantOptions& options = {},
                                                      const Calibration& calibration = {});

NORMFUSE_API QuantizeResult layer_norm_quant(const ConstTensorView& x,
                                             const ConstTensorView& gamma = {},
                                             const ConstTensorView& beta = {},
                                             const LayerNormQuantOptions& options = {},
                                             const Calibration& calibration = {});

NORMFUSE_API QuantizeResult gated_activation_quant(const ConstTensorView& gate,
                                                   const ConstTensorView& up,
                                                   const GatedActivationQuantOptions& options = {},
                                                   const Calibration& calibration = {});

}  // namespace normfuse
