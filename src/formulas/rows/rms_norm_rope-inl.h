/// RmsNorm, whose rounded result goes on into Rope.
struct RmsNormRope : Formula {
  NORMFUSE_INPUTS(x, gamma, cos, sin);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kMeanSquare;
  static constexpr Pairing kPairing = Pairing::by_style;

  static NORMFUSE_INLINE V value(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE V member(const auto& row) {
    return row.rounded(normalise_and_weigh<gamma>(row, load<x>(row)));
  }

  static NORMFUSE_INLINE void result(const auto& row, const V& own, const V& turned) {
    store<y>(row, rotate<cos, sin>(row, own, turned, is(row, RopeRounding::once)));
  }

  static NORMFUSE_INLINE void unpaired(const auto& row) { store<y>(row, member(row)); }

  static constexpr Form kGeneral =
      Form().with(kOwn, y).with(kOwn | kFloat32, cos, sin).with(Extent::angles, cos, sin);
  static constexpr std::array kTunedWrites{
      kGeneral.with(kOwn, gamma, cos, sin).when(RopeStyle::half)};
};
