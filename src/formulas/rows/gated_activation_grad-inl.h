/// With the gate as x: `dgate = dy * up * act'(gate)` and `dup = dy * act(gate)`.
struct GatedActivationGrad : Formula {
  NORMFUSE_INPUTS(x, dy, up);
  NORMFUSE_OUTPUTS(dgate, dup);
  static constexpr Statistic kStatistic = kNoStatistic;

  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE void result(const auto& row, const V& gate) {
    V slope = constant(0);
    const V activated = activate(row, gate, slope);
    const V incoming = load<dy>(row);
    store<dgate>(row, mul(mul(incoming, slope), load<up>(row)));
    store<dup>(row, mul(incoming, activated));
  }

  static constexpr Form kGeneral = Form().with(kOwn, dy, up).with(kOwn | kAbsent, dgate, dup);
  static constexpr std::array kTunedWrites{kGeneral.when(Activation::silu)};
};
