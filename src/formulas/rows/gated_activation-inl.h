/// An activated gate, which is x here, times another projection.
struct GatedActivation : Formula {
  NORMFUSE_INPUTS(x, up);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kNoStatistic;

  static NORMFUSE_INLINE V value(const auto& row) { return activate(row, load<x>(row)); }

  static NORMFUSE_INLINE void result(const auto& row, const V& v) {
    store<y>(row, mul(is(row, Rounding::once) ? v : row.rounded(v), load<up>(row)));
  }

  static constexpr Form kGeneral = Form().with(kOwn, up).with(kOwn | kFloat32, y);
  static constexpr std::array kTunedWrites{kGeneral.with(kOwn, y).when(Activation::silu)};
};
