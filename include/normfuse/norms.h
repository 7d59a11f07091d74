// The upper level of the API: a function per operator, which returns its outputs by name.
#pragma once

#include <cstdint>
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

struct NORMFUSE_API AddRmsNormOptions {
  double epsilon = 1e-6;
  Rounding rounding = Rounding::unfused;
  /// Added to gamma in float32; Gemma uses 1.
  double gamma_offset = 0;

  /// So that the same options serve a Plan.
  operator Attributes() const;
};

struct AddRmsNormCastResult {
  Tensor y1;    ///< The normalised rows in float32.
  Tensor y2;    ///< The same in x1's dtype.
  Tensor rstd;  ///< `1 / sqrt(mean(v^2) + epsilon)` per row, in float32.
  Tensor x;     ///< `x1 + x2`, the next residual.
};

/// Adds x1 and x2, RMS-normalises the sum over gamma's axes, and gives it in two dtypes.
NORMFUSE_API AddRmsNormCastResult add_rms_norm_cast(const ConstTensorView& x1,
                                                    const ConstTensorView& x2,
                                                    const ConstTensorView& gamma,
                                                    const AddRmsNormOptions& options = {});

}  // namespace normfuse
