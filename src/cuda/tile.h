// A row, or a part of one, in the registers of a team: read once, summed, normalised, written.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "cuda/moments.h"
#include "cuda/operands.h"
#include "cuda/share.h"
#include "cuda/team.h"

namespace normfuse::cuda {

template <class F>
class Tile {
  using T = typename F::Element;
  static constexpr bool kCentred = F::kCentred;
  using Columns = Share<T, F::kPacked>;
  using Pack = typename Columns::Pack;
  static constexpr int kPack = Columns::kPack;
  static constexpr int kPacks = Columns::kPacks;

 public:
  /// Reads the columns. A team that has 0 of them only helps with the shuffles.
  NORMFUSE_DEVICE Tile(const Operands<F>& operands, Team<kCentred>& team, int cols)
      : operands_(operands), team_(team), share_(team.log2_lanes, team.member, cols) {
    const T* x1 = operands.place(kX1);
    const T* x2 = F::kAdds ? operands.place(kX2) : nullptr;
    NORMFUSE_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      values_[k] = share_.load(x1, k);
      if constexpr (F::kAdds) add(values_[k], share_.load(x2, k));
    }
    if (operands.has(kBias)) {
      const std::byte* bias = operands.weights(kBias);
      NORMFUSE_UNROLL
      for (int k = 0; k < kPacks; ++k) add(values_[k], load_weights(kBias, bias, k));
    }
    if (F::kAdds && operands.arguments.rounding != Rounding::once) {
      NORMFUSE_UNROLL
      for (Pack& pack : values_) round_to<T>(pack);
    }
  }

  /// LayerNorm's first centre is 0, which serves most rows. Any other is summed again, around the
  /// mean so found.
  NORMFUSE_DEVICE Moments<float> moments(float inverse_cols) const {
    const Moments<float> found = sum_about<true>(0);
    if constexpr (kCentred) {
      const Scale<float> rough(found, inverse_cols, 0);
      if (any_lane(!rough.is_well_centred))
        return sum_about<false>(rough.is_well_centred ? 0 : centre_near(rough.mean()));
    }
    return found;
  }

  /// Nothing is written before this, so the slow path finds the inputs whole.
  NORMFUSE_DEVICE void write(float centre, float rstd, float shift) const {
    const NormArguments& arguments = operands_.arguments;
    if (operands_.has(kX)) {
      T* x = operands_.place(kX);
      NORMFUSE_UNROLL
      for (int k = 0; k < kPacks; ++k) share_.store(values_[k], x, k);
    }
    const std::byte* gamma = operands_.weights(kGamma);
    const std::byte* beta = operands_.weights(kBeta);
    T* y = operands_.place(kY);
    const bool casts = operands_.has(kYFloat);
    float* y_float = casts ? operands_.template place<float>(kYFloat) : nullptr;
    NORMFUSE_UNROLL
    for (int k = 0; k < kPacks; ++k) {
      Pack result = values_[k];
      NORMFUSE_UNROLL
      for (float& v : result) v = kCentred ? std::fma(v - centre, rstd, shift) : v * rstd;
      if (!kCentred && arguments.rounding == Rounding::llama) round_to<T>(result);
      const Pack scales = operands_.has(kGamma) ? load_weights(kGamma, gamma, k) : all(1);
      const Pack shifts = operands_.has(kBeta) ? load_weights(kBeta, beta, k) : all(-0.0F);
      NORMFUSE_UNROLL
      for (int i = 0; i < kPack; ++i) {
        result[i] = kCentred ? std::fma(result[i], scales[i], shifts[i])
                             : result[i] * (scales[i] + arguments.gamma_offset);
      }
      share_.store(result, y, k);
      if (!casts) continue;
      if (arguments.rounding != Rounding::once) round_to<T>(result);
      share_.store(result, y_float, k);
    }
  }

  NORMFUSE_DEVICE void drop_columns() { share_.drop(); }

 private:
  NORMFUSE_DEVICE Pack load_weights(NormOperand operand, const std::byte* row, int k) const {
    if (operands_.is_float32(operand)) return share_.load(reinterpret_cast<const float*>(row), k);
    return share_.load(reinterpret_cast<const T*>(row), k);
  }

  NORMFUSE_DEVICE static Pack all(float value) {
    Pack pack;
    NORMFUSE_UNROLL
    for (float& element : pack) element = value;
    return pack;
  }

  NORMFUSE_DEVICE static void add(Pack& to, const Pack& other) {
    NORMFUSE_UNROLL
    for (int i = 0; i < kPack; ++i) to[i] += other[i];
  }

  template <bool kIsZero>
  NORMFUSE_DEVICE Moments<float> sum_about(float centre) const {
    const Moments<float> of_warp = Columns::fold(team_, [&](int i) {
      Moments<float> sums{centre, 0, 0};
      NORMFUSE_UNROLL
      for (int k = 0; k < kPacks; ++k) {
        const float distance = kIsZero            ? values_[k][i]
                               : share_.has(k, i) ? values_[k][i] - centre
                                                  : 0;
        if constexpr (kCentred) sums.sum += distance;
        sums.squares = std::fma(distance, distance, sums.squares);
      }
      return sums;
    });
    return team_.add_warps(of_warp);
  }

  Operands<F> operands_;
  Team<kCentred>& team_;
  Columns share_;
  std::array<Pack, kPacks> values_;
};

}  // namespace normfuse::cuda
