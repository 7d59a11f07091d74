/// With `h = x * rstd` and `g = dy * gamma`: `dx = (g - h * mean(g * h)) * rstd + dresidual`.
struct RmsNormGrad : Formula {
  NORMFUSE_INPUTS(x, dy, dresidual, gamma, rstd);
  NORMFUSE_OUTPUTS(dx, dgamma);
  static constexpr Statistic kStatistic = kMeanProduct;
  static constexpr Set kSpoilers = set_of(x, dy);

  static NORMFUSE_INLINE V value(const auto& row) { return mul(load<x>(row), load<rstd>(row)); }

  static NORMFUSE_INLINE V gradient(const auto& row) {
    return mul(load<dy>(row), load_gain<gamma>(row));
  }

  static NORMFUSE_INLINE void result(const auto& row, const V& h) {
    const V incoming = load<dy>(row);
    const V g = mul(incoming, load_gain<gamma>(row));
    add_to<dgamma>(row, incoming, h);
    const V across_h = neg_mul_add(h, row.mean_product(), g);
    store<dx>(row, mul_add(across_h, load<rstd>(row), load<dresidual>(row, kNothing)));
  }

  static constexpr Form kGeneral = Form()
                                       .with(kOwn | kAbsent, dresidual, dx)
                                       .with(kFloat32, rstd)
                                       .with(kFloat32 | kAbsent, dgamma)
                                       .with(Extent::per_row, rstd)
                                       .with(Extent::summed, dgamma);
  static constexpr Form kOwnInputs =
      kGeneral.with(kOwn, dy, gamma).with(Extent::weights, gamma).without_gamma_offset();
  static constexpr std::array kTunedSums{kOwnInputs};
  static constexpr std::array kTunedWrites{kOwnInputs.with(kOwn, dx).with(kFloat32, dgamma)};
};
