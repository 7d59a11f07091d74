/// An RMS norm times an activated gate, which is applied before the norm or after it.
struct GatedRmsNorm : Formula {
  NORMFUSE_INPUTS(x, gate, gamma);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kMeanSquare;

  static NORMFUSE_INLINE V value(const auto& row) {
    if (is(row, GateOrder::after)) return load<x>(row);
    return to_float32(mul(load<x>(row), activate(row, load<gate>(row))));
  }

  static NORMFUSE_INLINE void result(const auto& row, const V& v) {
    V n = normalise_and_weigh<gamma>(row, v);
    if (is(row, GateOrder::after))
      n = mul(is(row, Rounding::once) ? n : row.rounded(n), activate(row, load<gate>(row)));
    store<y>(row, n);
  }

  static constexpr Form kGeneral = Form().without_gamma_offset();
  static constexpr Form kSilu = kGeneral.with(kOwn, gate, y).when(Activation::silu);
  static constexpr std::array kTunedSums{kGeneral.when(GateOrder::after)};
  static constexpr std::array kTunedWrites{kSilu.when(GateOrder::after)};
};
