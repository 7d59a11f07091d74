/// LayerNorm. With x1 and x2 it is AddLayerNorm.
struct LayerNorm : Formula {
  NORMFUSE_INPUTS(x, x1, x2, gamma, beta, bias);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kMeanAndVariance;
  static constexpr bool kMakesX = true;
  static constexpr Set kSpoilers = set_of(x, x1, x2);

  static NORMFUSE_INLINE V source(const auto& row) {
    const V sum = add(load<x1>(row), load<x2>(row));
    return has<bias>(row) ? add(to_float32(sum), load<bias>(row)) : sum;
  }

  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE void result(const auto& row, const V& v) {
    store<y>(row, mul_add(row.normalise(v), load_gain<gamma>(row), load<beta>(row, kNothing)));
  }

  static constexpr Form kGeneral = Form().with(kWithinOwn | kAbsent, x1, x2);
  /// What a GPU writes straight from its registers.
  static constexpr Form kOnGpu = kGeneral.with(kOwn, y)
                                     .with(kOwn | kAbsent, x1, x2)
                                     .with(kOwn | kFloat32 | kAbsent, gamma, beta, bias)
                                     .with(Extent::weights, gamma, beta)
                                     .without_gamma_offset();
  static constexpr Form kOwnWeights = kOnGpu.with(kOwn, gamma, beta);
  static constexpr Form kPlain = kOwnWeights.with(kAbsent, bias);
  static constexpr std::array kTunedSums{
      kGeneral.with(kOwn, x1, x2).with(kAbsent, bias).with_x(Source::kept),
  };
  static constexpr std::array kTunedWrites{
      kOwnWeights,
      kPlain.when(Rounding::once).with_x(Source::made).in_16_bits(),
      kOnGpu,
  };
};
