/// Rotary position embedding: `y = x * cos + turned(x) * sin`.
struct Rope : Formula {
  NORMFUSE_INPUTS(x, cos, sin);
  NORMFUSE_OUTPUTS(y);
  static constexpr Statistic kStatistic = kNoStatistic;
  static constexpr Pairing kPairing = Pairing::by_style;

  static NORMFUSE_INLINE V member(const auto& row) { return load<x>(row); }

  static NORMFUSE_INLINE void result(const auto& row, const V& own, const V& turned) {
    store<y>(row, rotate<cos, sin>(row, own, turned, is(row, Rounding::once)));
  }

  static NORMFUSE_INLINE void unpaired(const auto& row) { store<y>(row, load<x>(row)); }

  static constexpr Form kGeneral =
      Form().with(kOwn, y).with(kOwn | kFloat32, cos, sin).with(Extent::angles, cos, sin);
  static constexpr std::array kTunedWrites{kGeneral.with(kOwn, cos, sin).when(Rounding::unfused)};
};
