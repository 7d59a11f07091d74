/// With dy as x: `dx = dy * cos - turned(dy * sin)`.
struct RopeGrad : Formula {
  NORMFUSE_INPUTS(x, cos, sin);
  NORMFUSE_OUTPUTS(dx);
  static constexpr Statistic kStatistic = kNoStatistic;
  static constexpr Pairing kPairing = Pairing::by_style;

  static NORMFUSE_INLINE V member(const auto& row) { return mul(load<x>(row), load<sin>(row)); }

  static NORMFUSE_INLINE void result(const auto& row, const V& /*own*/, const V& turned) {
    store<dx>(row, mul_sub(load<x>(row), load<cos>(row), turned));
  }

  static NORMFUSE_INLINE void unpaired(const auto& row) { store<dx>(row, load<x>(row)); }

  static constexpr Form kGeneral =
      Form().with(kOwn, dx).with(kOwn | kFloat32, cos, sin).with(Extent::angles, cos, sin);
};
