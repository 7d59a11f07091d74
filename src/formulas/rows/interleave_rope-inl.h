/// Rope with one rounding, whose pairs are neighbours in x and half a row apart in y.
struct InterleaveRope : Formula {
  NORMFUSE_INPUTS(x, cos, sin);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kNoStatistic;
  static constexpr Pairing kPairing = Pairing::interleaved;

  static NORMFUSE_INLINE void result(const auto& row, const V& own, const V& turned) {
    store<y>(row, mul_add(turned, load<sin>(row), mul(own, load<cos>(row))));
  }

  static constexpr Form kGeneral = Form().with(kOwn, cos, sin, y).with(Extent::angles, cos, sin);
};
