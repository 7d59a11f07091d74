/// RmsNorm. With x1 and x2 it is AddRmsNorm, and with y1 too AddRmsNormCast.
struct RmsNorm : Formula {
  NORMFUSE_INPUTS(x, x1, x2, gamma, beta);
  NORMFUSE_OUTPUTS(y, y1);
  static constexpr Statistic kStatistic = kMeanSquare;
  static constexpr bool kMakesX = true;
  static constexpr Set kSpoilers = set_of(x, x1, x2);

  static NORMFUSE_INLINE V source(const auto& row) { return add(load<x1>(row), load<x2>(row)); }

  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE void result(const auto& row, const V& v) {
    V weighed = normalise_and_weigh<gamma>(row, v);
    if (has<beta>(row)) weighed = add(to_float32(weighed), load<beta>(row));
    store<y>(row, weighed);
    if (is(row, Rounding::once)) {
      store<y1>(row, weighed);
    } else {
      store_rounded<y1>(row, weighed);
    }
  }

  static constexpr Form kGeneral =
      Form().with(kWithinOwn | kAbsent, x1, x2).with(kFloat32 | kAbsent, y1);
  /// What a GPU writes straight from its registers.
  static constexpr Form kOnGpu = kGeneral.with(kOwn | kAbsent, x1, x2, y)
                                     .with(kAbsent, beta)
                                     .with(kOwn | kFloat32 | kAbsent, gamma)
                                     .with(Extent::weights, gamma);
  static constexpr Form kAnyWeights = kOnGpu.with(kOwn, y);
  static constexpr Form kPlain = kAnyWeights.with(kOwn, gamma);
  static constexpr Form kAlone = kPlain.without_gamma_offset().with(kAbsent, y1);
  static constexpr Form kCast = kAlone.with(kFloat32, y1).in_16_bits();
  static constexpr std::array kTunedSums{
      kGeneral.when(Rounding::once).with_x(Source::made).in_16_bits(),
      kGeneral.with(kOwn, x1, x2).with_x(Source::kept).in_float32(),
  };
  static constexpr std::array kTunedWrites{
      kAlone.when(Rounding::unfused, Rounding::once),
      kAlone.when(Rounding::llama).in_16_bits(),
      kAlone.when(Rounding::once).with_x(Source::made).in_16_bits(),
      kCast.when(Rounding::unfused),
      kCast.when(Rounding::llama),
      kCast.when(Rounding::once).with_x(Source::made),
      kAlone.with(kFloat32, y).when(Rounding::unfused, Rounding::once).in_16_bits(),
      kAnyWeights.with(kAbsent, y1).when(Rounding::unfused, Rounding::once),
      kAnyWeights.with(kAbsent, y1).when(Rounding::once).with_x(Source::made).in_16_bits(),
      kAnyWeights.with(kFloat32, y1).when(Rounding::unfused).in_16_bits(),
  };
};
