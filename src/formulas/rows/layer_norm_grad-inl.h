/// With `h = (x - mean) * rstd` and `g = dy * gamma`:
/// `dx = (g - mean(g) - h * mean(g * h)) * rstd + dresidual`.
struct LayerNormGrad : Formula {
  NORMFUSE_INPUTS(x, dy, dresidual, gamma, mean, rstd);
  NORMFUSE_OUTPUTS(dx, dgamma, dbeta);
  static constexpr Statistic kStatistic = kMeanAndMeanProduct;
  static constexpr Set kSpoilers = set_of(x, dy);

  static NORMFUSE_INLINE V value(const auto& row) {
    return mul(sub(load<x>(row), load<mean>(row)), load<rstd>(row));
  }

  static NORMFUSE_INLINE V gradient(const auto& row) {
    return mul(load<dy>(row), load_gain<gamma>(row));
  }

  static NORMFUSE_INLINE void result(const auto& row, const V& h) {
    const V incoming = load<dy>(row);
    const V centred = mul_sub(incoming, load_gain<gamma>(row), row.mean_gradient());
    add_to<dgamma>(row, incoming, h);
    add_to<dbeta>(row, incoming, constant(1));
    const V across_h = neg_mul_add(h, row.mean_product(), centred);
    store<dx>(row, mul_add(across_h, load<rstd>(row), load<dresidual>(row, kNothing)));
  }

  static constexpr Form kGeneral = Form()
                                       .with(kOwn | kAbsent, dresidual, dx)
                                       .with(kFloat32, mean, rstd)
                                       .with(kFloat32 | kAbsent, dgamma, dbeta)
                                       .with(Extent::per_row, mean, rstd)
                                       .with(Extent::summed, dgamma, dbeta);
  static constexpr Form kOwnInputs =
      kGeneral.with(kOwn, dy, gamma).with(Extent::weights, gamma).without_gamma_offset();
  static constexpr std::array kTunedSums{kOwnInputs};
  static constexpr std::array kTunedWrites{kOwnInputs.with(kOwn, dx).with(kFloat32, dgamma, dbeta)};
};
