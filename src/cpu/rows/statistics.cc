// From a row's sums to its statistics. This is the same for every formula.
#include "cpu/rows/passes.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows/statistics.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE void store_as_float(D /*d*/, hn::Vec<D> v, float* to) {
  const hn::Rebind<float, D> narrow;
  hn::Store(hn::DemoteTo(narrow, v), narrow, to);
}

// Stores rstd and returns it in float64. `fast` is false where squares may have left the range of
// float32, at either end.
template <class D, class Mask>
HWY_INLINE hn::Vec<D> finish_rstd(D d, hn::Vec<D> mean_square, const FinishSettings& settings,
                                  float* to, Mask& fast) {
  const auto radicand = hn::Add(mean_square, hn::Set(d, settings.epsilon));
  fast = hn::And(hn::Ge(radicand, hn::Set(d, 0x1p-100)),
                 hn::Le(radicand, hn::Set(d, std::numeric_limits<double>::max())));
  const auto rstd = hn::Div(hn::Set(d, 1.0), hn::Sqrt(radicand));
  store_as_float(d, rstd, to);
  return rstd;
}

struct RootMeanSquare {
  template <class D>
  static HWY_INLINE auto apply(D d, const FinishSettings& settings, RowStatistics& of,
                               std::size_t row) {
    auto fast = hn::FirstN(d, 0);
    finish_rstd(d, hn::Mul(hn::Load(d, &of.products[row]), hn::Set(d, settings.inverse_cols)),
                settings, &of.rstd[row], fast);
    return fast;
  }
};

// From the distances to a centre, which for the first stage is 0. That is as good as a rough mean
// when the true one is within a quarter of a deviation, as it is in most models: then taking its
// square away cancels less than a tenth of a bit, and the row needs no second stage.
template <bool kFirstStage>
struct MeanAndVariance {
  template <class D>
  static HWY_INLINE auto apply(D d, const FinishSettings& settings, RowStatistics& of,
                               std::size_t row) {
    // Divisions, so that a constant row comes out with no variance at all, however large it is.
    const auto cols = hn::Set(d, settings.cols);
    const auto correction = hn::Div(hn::Load(d, &of.sum[row]), cols);
    const auto variance =
        hn::Sub(hn::Div(hn::Load(d, &of.products[row]), cols), hn::Mul(correction, correction));
    auto fast = hn::FirstN(d, 0);
    const auto rstd = finish_rstd(d, hn::IfThenZeroElse(hn::Lt(variance, hn::Zero(d)), variance),
                                  settings, &of.rstd[row], fast);
    if constexpr (kFirstStage) {
      fast = hn::And(
          fast, hn::Le(hn::Mul(correction, correction), hn::Mul(variance, hn::Set(d, 1.0 / 16))));
    }

    // The shift is what rounding the mean to float32 adds, times rstd. It is at most 1, since no
    // element can be nearer to the true mean than the rounded mean is.
    const hn::Rebind<float, D> narrow;
    const auto rough =
        kFirstStage ? hn::Zero(d) : hn::PromoteTo(d, hn::Load(narrow, &of.mean[row]));
    const auto mean = hn::DemoteTo(narrow, hn::Add(rough, correction));
    const auto excess = hn::Sub(hn::Sub(hn::PromoteTo(d, mean), rough), correction);
    hn::Store(mean, narrow, &of.mean[row]);
    store_as_float(d, hn::Mul(excess, rstd), &of.shift[row]);
    return fast;
  }
};

// A NaN in any input ends up in these means, so none reaches the rounding of the result. Taking
// a term from a float32 overflows only if it is over 2^103, which this limit keeps far away.
struct GradientMeans {
  template <class D>
  static HWY_INLINE auto apply(D d, const FinishSettings& settings, RowStatistics& of,
                               std::size_t row) {
    const auto mean = hn::Mul(hn::Load(d, &of.sum[row]), hn::Set(d, settings.inverse_cols));
    const auto mean_product =
        hn::Mul(hn::Load(d, &of.products[row]), hn::Set(d, settings.inverse_cols));
    store_as_float(d, mean, &of.mean[row]);
    store_as_float(d, mean_product, &of.mean_product[row]);
    return hn::Le(hn::Add(hn::Abs(mean), hn::Abs(mean_product)), hn::Set(d, 0x1p72));
  }
};

// `Kind::apply` does a vector of rows, and returns the mask of those that are fast.
template <class Kind>
bool finish_rows(const FinishSettings& settings, std::int64_t rows, RowStatistics& statistics) {
  // One lane has less latency, and the same bits.
  if (rows == 1) {
    const hn::CappedTag<double, 1> one;
    const bool is_fast = hn::AllTrue(one, Kind::apply(one, settings, statistics, 0));
    statistics.is_fast[0] = is_fast ? 1 : 0;
    return is_fast;
  }
  const hn::CappedTag<double, 8> d;
  bool all_fast = true;
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows); row += hn::Lanes(d)) {
    const auto fast = Kind::apply(d, settings, statistics, row);
    store_as_float(d, hn::IfThenElseZero(fast, hn::Set(d, 1.0)), &statistics.is_fast[row]);
    all_fast &= hn::AllFalse(d, hn::AndNot(fast, hn::FirstN(d, rows - row)));
  }
  return all_fast;
}

std::array<Finish, 2> finishes(Statistic statistic) {
  if (statistic.is_of_gradient) return {finish_rows<GradientMeans>};
  if (!statistic.is_centred) return {finish_rows<RootMeanSquare>};
  return {finish_rows<MeanAndVariance<true>>, finish_rows<MeanAndVariance<false>>};
}

}  // namespace
}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(finishes);

std::array<Finish, 2> find_finishes(const Target& target, Statistic statistic) {
  return NORMFUSE_FOR_TARGET(finishes, target)(statistic);
}

void finish_exactly(Statistic statistic, const FinishSettings& settings, bool is_last,
                    ExactStatistics& row) {
  const double mean = statistic.is_centred ? row.sum / settings.cols : 0;
  const double mean_product = row.products / settings.cols;
  row.sum = row.products = 0;
  if (!is_last) {
    row.centre = mean;
  } else if (statistic.is_of_gradient) {
    row.mean = mean;
    // Inf gives a whole row of NaN, rather than a mix of both.
    row.mean_product = std::isfinite(mean_product) ? mean_product : std::nan("");
  } else {
    row.mean = std::isfinite(row.centre) ? mean : 0;
    const double variance = mean_product - mean * mean;
    row.rstd = 1 / std::sqrt((variance < 0 ? 0 : variance) + settings.epsilon);
  }
}

}  // namespace normfuse::cpu
#endif
