// For columns that hold Inf or NaN, or whose sums float32 cannot hold. It reads them again, one at
// a time, and works in float64. Its loops stay rolled, so it costs the fast path no register.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "cuda/convert.h"
#include "cuda/moments.h"
#include "cuda/operands.h"
#include "cuda/team.h"

namespace normfuse::cuda {

template <class F>
class SlowRow {
  using T = typename F::Element;
  static constexpr bool kCentred = F::kCentred;

 public:
  /// A team that has 0 columns only helps with the shuffles.
  NORMFUSE_DEVICE SlowRow(const Operands<F>& operands, Team<kCentred>& team, std::int64_t cols)
      : operands_(operands), team_(team), cols_(cols) {}

  NORMFUSE_DEVICE Moments<double> moments() const {
    Moments<double> found{};
    NORMFUSE_NO_UNROLL
    for (int pass = kCentred ? 0 : 1; pass < 2; ++pass) {
      const double centre =
          kCentred && pass == 1
              ? centre_near(static_cast<float>(found.sum / static_cast<double>(cols_)))
              : 0;
      double sum = 0;
      double squares = 0;
      NORMFUSE_NO_UNROLL
      for (std::int64_t i = team_.member; i < cols_; i += team_.size) {
        const double distance = value(i) - centre;
        sum += distance;
        squares += distance * distance;
      }
      found = team_.add_all(Moments<double>{centre, kCentred ? sum : 0, squares});
    }
    return found;
  }

  /// y is right even where rstd alone is out of range.
  NORMFUSE_DEVICE void write(const Scale<double>& scale, double rstd) const {
    const NormArguments& arguments = operands_.arguments;
    NORMFUSE_NO_UNROLL
    for (std::int64_t i = team_.member; i < cols_; i += team_.size) {
      const float v = value(i);
      // Inf in gives Inf out, where the formula would give Inf * 0. A NaN in the row still wins.
      float h = std::abs(v) == INFINITY && rstd == 0
                    ? v
                    : static_cast<float>((v - scale.centre - scale.correction) * rstd);
      if (arguments.rounding == Rounding::llama) h = widen(narrow<T>(h));
      const float y =
          std::fma(h, weight(kGamma, i, 1) + arguments.gamma_offset, weight(kBeta, i, -0.0F));
      if (operands_.has(kX)) operands_.place(kX)[i] = narrow<T>(v);
      operands_.place(kY)[i] = narrow<T>(y);
      if (operands_.has(kYFloat)) {
        operands_.template place<float>(kYFloat)[i] =
            arguments.rounding == Rounding::once ? y : widen(narrow<T>(y));
      }
    }
  }

 private:
  NORMFUSE_DEVICE float value(std::int64_t i) const {
    float v = widen(operands_.place(kX1)[i]);
    if constexpr (!F::kAdds) return v;
    v += widen(operands_.place(kX2)[i]);
    if constexpr (kCentred) v += weight(kBias, i, -0.0F);
    return operands_.arguments.rounding == Rounding::once ? v : widen(narrow<T>(v));
  }

  NORMFUSE_DEVICE float weight(NormOperand operand, std::int64_t i, float absent) const {
    if (!operands_.has(operand)) return absent;
    const std::byte* row = operands_.weights(operand);
    return operands_.is_float32(operand) ? reinterpret_cast<const float*>(row)[i]
                                         : widen(reinterpret_cast<const T*>(row)[i]);
  }

  Operands<F> operands_;
  Team<kCentred>& team_;
  std::int64_t cols_;
};

}  // namespace normfuse::cuda
