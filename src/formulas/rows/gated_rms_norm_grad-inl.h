/// RmsNormGrad between the gate's two places. After the norm, the gate scales dy on its way in.
/// Before it, the gate scales x, and so dx on its way out.
struct GatedRmsNormGrad : Formula {
  NORMFUSE_INPUTS(x, dy, gate, gamma, rstd);
  NORMFUSE_OUTPUTS(dx, dgate, dgamma);
  static constexpr Statistic kStatistic = kMeanProduct;
  static constexpr Set kSpoilers = set_of(x, dy);

  // Only the product of these two is summed, so either may hold the gate.
  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE V gradient(const auto& row) {
    const V gated = mul(activate(row, load<gate>(row)), load<rstd>(row));
    return mul(mul(load<dy>(row), load<gamma>(row, 1)), gated);
  }

  static NORMFUSE_INLINE void result(const auto& row, const V& v) {
    V slope = constant(0);
    const V activated = activate(row, load<gate>(row), slope);
    const V incoming = load<dy>(row);
    const V g = mul(incoming, load<gamma>(row, 1));
    const V scaled = mul(v, load<rstd>(row));
    const V gated = mul(scaled, activated);
    add_to<dgamma>(row, incoming, gated);
    if (is(row, GateOrder::after)) {
      const V across_h = neg_mul_add(scaled, row.mean_product(), mul(g, activated));
      store<dx>(row, mul(across_h, load<rstd>(row)));
      store<dgate>(row, mul(mul(g, slope), scaled));
    } else {
      const V across_h = neg_mul_add(gated, row.mean_product(), g);
      store<dx>(row, mul(mul(across_h, activated), load<rstd>(row)));
      store<dgate>(row, mul(mul(across_h, slope), scaled));
    }
  }

  static constexpr Form kGeneral = Form()
                                       .with(kOwn | kAbsent, dx)
                                       .with(kFloat32, rstd)
                                       .with(kFloat32 | kAbsent, dgamma)
                                       .with(Extent::per_row, rstd)
                                       .with(Extent::summed, dgamma);
  static constexpr Form kSilu = kGeneral.with(kOwn, dy, gate).when(Activation::silu);
  static constexpr std::array kTunedSums{kSilu};
  static constexpr std::array kTunedWrites{kSilu.with(kOwn, dx, dgate)};
};
