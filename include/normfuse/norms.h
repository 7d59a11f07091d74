// The upper level of the API: a function per operator, which returns its outputs by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "normfuse/attributes.h"
#include "normfuse/export.h"
#include "normfuse/tensor.h"

namespace normfuse {

/// Where a norm rounds to the activation's dtype, which `R()` stands for.
enum class Rounding : std::uint8_t {
  unfused,  ///< `R(R(x1 + x2) * rstd * gamma)`, as separate Add, RmsNorm and Cast would.
  llama,    ///< `R(R(R(x1 + x2) * rstd) * gamma)`, as Hugging Face's Llama does.
  once,     ///< `R((x1 + x2) * rstd * gamma)`, the most accurate.
};

NORMFUSE_API std::string_view name_of(Rounding rounding) noexcept;

// Each norm's options convert to Attributes, so that they serve a Plan too. `axes` is how many
// trailing axes are normalised: by default the weights' rank, or 1 without any. If it is given,
// the weights may have more axes in front, which broadcast against x's. `dtype` is y's, if that is
// not x's.

struct NORMFUSE_API AddRmsNormOptions {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  /// Added to gamma in float32; Gemma uses 1.
  double gamma_offset = 0;
  /// AddRmsNormCast refuses these two.
  std::optional<int> axes{};
  std::optional<DType> dtype{};

  operator Attributes() const;
};

struct NORMFUSE_API RmsNormOptions {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  std::optional<int> axes{};
  std::optional<DType> dtype{};

  operator Attributes() const;
};

struct NORMFUSE_API LayerNormOptions {
  double epsilon = 1e-5;
  std::optional<int> axes{};
  double gamma_offset = 0;
  std::optional<DType> dtype{};

  operator Attributes() const;
};

struct NORMFUSE_API AddLayerNormOptions {
  double epsilon = 1e-5;
  /// `unfused` normalises the rounded sum, and `once` the sum itself.
  Rounding rounding = Rounding::unfused;
  double gamma_offset = 0;
  std::optional<int> axes{};
  std::optional<DType> dtype{};

  operator Attributes() const;
};

struct NORMFUSE_API LayerNormWithStrideOptions {
  double epsilon = 1e-5;

  operator Attributes() const;
};

struct NORMFUSE_API RmsNormGradOptions {
  double gamma_offset = 0;
  std::optional<int> axes{};

  operator Attributes() const;
};

struct NORMFUSE_API LayerNormGradOptions {
  std::optional<int> axes{};
  double gamma_offset = 0;

  operator Attributes() const;
};

// In the results, y and x have the activation's dtype, or float32 if two addends' differ. `mean`
// and `rstd` have one float32 per row, and the weights' gradients are float32. `x` is the sum, and
// so the next residual.

struct AddRmsNormCastResult {
  Tensor y1;  ///< In float32.
  Tensor y2;
  Tensor rstd;
  Tensor x;
};

struct AddRmsNormResult {
  Tensor y;
  Tensor rstd;
  Tensor x;
};

struct RmsNormResult {
  Tensor y;
  Tensor rstd;
};

struct LayerNormResult {
  Tensor y;
  Tensor mean;
  Tensor rstd;
};

struct AddLayerNormResult {
  Tensor y;
  Tensor mean;
  Tensor rstd;
  Tensor x;
};

struct RmsNormGradResult {
  Tensor dx;
  Tensor dgamma;
};

struct LayerNormGradResult {
  Tensor dx;
  Tensor dgamma;
  Tensor dbeta;
};

// `{}` leaves an optional tensor out.

/// Adds x1 and x2, RMS-normalises the sum over gamma's axes, and gives it in two dtypes.
NORMFUSE_API AddRmsNormCastResult add_rms_norm_cast(const ConstTensorView& x1,
                                                    const ConstTensorView& x2,
                                                    const ConstTensorView& gamma,
                                                    const AddRmsNormOptions& options = {});

/// Adds x1 and x2, and RMS-normalises the sum.
NORMFUSE_API AddRmsNormResult add_rms_norm(const ConstTensorView& x1, const ConstTensorView& x2,
                                           const ConstTensorView& gamma,
                                           const AddRmsNormOptions& options = {});

NORMFUSE_API RmsNormResult rms_norm(const ConstTensorView& x, const ConstTensorView& gamma = {},
                                    const RmsNormOptions& options = {});

NORMFUSE_API LayerNormResult layer_norm(const ConstTensorView& x, const ConstTensorView& gamma = {},
                                        const ConstTensorView& beta = {},
                                        const LayerNormOptions& options = {});

/// Normalises `(x1 + x2) + bias`.
NORMFUSE_API AddLayerNormResult add_layer_norm(const ConstTensorView& x1, const ConstTensorView& x2,
                                               const ConstTensorView& gamma,
                                               const ConstTensorView& beta,
                                               const ConstTensorView& bias = {},
                                               const AddLayerNormOptions& options = {});

/// x and rstd are those of the forward call. `dresidual` is added to dx.
NORMFUSE_API RmsNormGradResult rms_norm_grad(const ConstTensorView& dy, const ConstTensorView& x,
                                             const ConstTensorView& rstd,
                                             const ConstTensorView& gamma = {},
                                             const ConstTensorView& dresidual = {},
                                             const RmsNormGradOptions& options = {});

NORMFUSE_API LayerNormGradResult
layer_norm_grad(const ConstTensorView& dy, const ConstTensorView& x, const ConstTensorView& mean,
                const ConstTensorView& rstd, const ConstTensorView& gamma = {},
                const ConstTensorView& dresidual = {}, const LayerNormGradOptions& options = {});

/// AddRmsNorm with y landing in x1 and the sum in x2. Returns rstd.
NORMFUSE_API Tensor add_rms_norm_in_place(const TensorView& x1, const TensorView& x2,
                                          const ConstTensorView& gamma,
                                          const AddRmsNormOptions& options = {});

/// LayerNorm of the last axis of a view, with weights of shape [1, n]. The view has x's shape, and
/// the strides and offset from x's address of two int32 tensors, in elements. Whether it stays
/// within your buffer is yours to check. This is ATB's form; `layer_norm` reads any view as it is.
NORMFUSE_API Tensor layer_norm_with_stride(const ConstTensorView& x, const ConstTensorView& gamma,
                                           const ConstTensorView& beta,
                                           const ConstTensorView& x_strides,
                                           const ConstTensorView& x_offset,
                                           const LayerNormWithStrideOptions& options = {});

namespace detail {
/// The view that `layer_norm_with_stride` reads.
NORMFUSE_API ConstTensorView strided_view(const ConstTensorView& x,
                                          const ConstTensorView& x_strides,
                                          const ConstTensorView& x_offset);
}  // namespace detail

}  // namespace normfuse
