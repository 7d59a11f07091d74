// The forward norms' statistics. The first stage is the only one that reads memory; what follows
// finds the row in cache.
#include "cpu/passes.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm_stages.cc"
#include <hwy/foreach_target.h>

#include "cpu/sum_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// The first stage: the squares, and for LayerNorm the values too.
template <class T, class Source, bool kCentred, bool kStoresX>
class FirstTerms {
 public:
  using Element = T;
  static constexpr bool kSum = kCentred;
  static constexpr bool kProducts = true;
  static constexpr bool kStreamsX = kStoresX;
  static constexpr std::size_t kRowsRead = std::is_same_v<Source, Stored<T>> ? 1 : 2;

  HWY_INLINE FirstTerms(const NormMath& math, const Tile& tile)
      : source_(math, tile), x_(tile.values(math)) {}

  HWY_INLINE void start_row(const RowStatistics& /*statistics*/, std::int64_t /*row*/) {}

  template <class Access>
  HWY_INLINE void add(Access access, std::size_t i, std::size_t lane, LaneSums<T>& sum,
                      LaneSums<T>& products) const {
    VF a;
    VF b;
    source_.read(access, i, a, b);
    if constexpr (kStoresX) {
      Steps<T>::store(access, a, b, x_ + i);
      a = Steps<T>::round(a);
      b = Steps<T>::round(b);
    }
    if constexpr (kCentred) sum.add(lane, a, b);
    products.add_products(lane, a, b, a, b);
  }

  HWY_INLINE void advance() {
    source_.advance(1);
    if (kStoresX) x_.advance(1);
  }

 private:
  Source source_;
  Cursor<T> x_;
};

// LayerNorm's second stage, for rows whose mean is far from 0: the distances from the first stage's
// mean, and their squares. The distances do not sum to 0, since that mean is only as good as
// float32; their sum corrects it.
template <class T, class Source>
class CentredTerms {
 public:
  using Element = T;
  static constexpr bool kSum = true;
  static constexpr bool kProducts = true;
  static constexpr bool kStreamsX = false;
  static constexpr std::size_t kRowsRead = 0;

  HWY_INLINE CentredTerms(const NormMath& math, const Tile& tile) : source_(math, tile) {}

  HWY_INLINE void start_row(const RowStatistics& statistics, std::int64_t row) {
    mean_ = statistics.mean[row];
  }

  template <class Access>
  HWY_INLINE void add(Access access, std::size_t i, std::size_t lane, LaneSums<T>& sum,
                      LaneSums<T>& products) const {
    VF a;
    VF b;
    source_.read(access, i, a, b);
    a = hn::Sub(a, hn::Set(DF(), mean_));
    b = hn::Sub(b, hn::Set(DF(), mean_));
    Steps<T>::zero_others(access, a, b);
    sum.add(lane, a, b);
    products.add_products(lane, a, b, a, b);
  }

  HWY_INLINE void advance() { source_.advance(1); }

 private:
  Source source_;
  float mean_ = 0;
};

// Stores rstd and returns it in float64. `fast` is false where squares may have left the range of
// float32, at either end.
template <class D, class Mask>
HWY_INLINE hn::Vec<D> finish_rstd(D d, hn::Vec<D> mean_square, const NormMath& math, float* to,
                                  Mask& fast) {
  const auto radicand = hn::Add(mean_square, hn::Set(d, static_cast<double>(math.epsilon)));
  fast = hn::And(hn::Ge(radicand, hn::Set(d, 0x1p-100)),
                 hn::Le(radicand, hn::Set(d, std::numeric_limits<double>::max())));
  const auto rstd = hn::Div(hn::Set(d, 1.0), hn::Sqrt(radicand));
  store_as_float(d, rstd, to);
  return rstd;
}

struct RootMeanSquare {
  template <class D>
  static HWY_INLINE auto apply(D d, const NormMath& math, RowStatistics& of, std::size_t row) {
    auto fast = hn::FirstN(d, 0);
    finish_rstd(d, hn::Mul(hn::Load(d, &of.products[row]), hn::Set(d, math.inverse_cols)), math,
                &of.rstd[row], fast);
    return fast;
  }
};

// From the distances to a centre, which for the first stage is 0. That is as good as a rough mean
// when the true one is within a quarter of a deviation, as it is in most models: then taking its
// square away cancels less than a tenth of a bit, and the row needs no second stage.
template <bool kFirstStage>
struct MeanAndVariance {
  template <class D>
  static HWY_INLINE auto apply(D d, const NormMath& math, RowStatistics& of, std::size_t row) {
    // Divisions, so that a constant row comes out with no variance at all, however large it is.
    const auto cols = hn::Set(d, math.cols);
    const auto correction = hn::Div(hn::Load(d, &of.sum[row]), cols);
    const auto variance =
        hn::Sub(hn::Div(hn::Load(d, &of.products[row]), cols), hn::Mul(correction, correction));
    auto fast = hn::FirstN(d, 0);
    const auto rstd = finish_rstd(d, hn::IfThenZeroElse(hn::Lt(variance, hn::Zero(d)), variance),
                                  math, &of.rstd[row], fast);
    if constexpr (kFirstStage) {
      fast = hn::And(
          fast, hn::Le(hn::Mul(correction, correction), hn::Mul(variance, hn::Set(d, 1.0 / 16))));
    }

    // No element is nearer to the mean than its float32 is, so the shift is at most 1.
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

template <class T, bool kCentred>
SumPass first_pass(const NormMath& math, PassVariant variant) {
  using Added = Sum<T, kCentred>;
  if constexpr (sizeof(T) == 2) {
    if (math.stores_x_last()) return sum_pass<FirstTerms<T, Added, kCentred, false>>(variant);
  }
  return math.stores_x_first() ? sum_pass<FirstTerms<T, Added, kCentred, true>>(variant)
                               : sum_pass<FirstTerms<T, Stored<T>, kCentred, false>>(variant);
}

template <class T>
std::array<Stage, 2> stages_of(const NormMath& math, PassVariant variant) {
  if (!math.centred) return {{{first_pass<T, false>(math, variant), finish_rows<RootMeanSquare>}}};
  SumPass second = sum_pass<CentredTerms<T, Stored<T>>>(variant);
  if constexpr (sizeof(T) == 2) {
    if (math.stores_x_last()) second = sum_pass<CentredTerms<T, Sum<T, true>>>(variant);
  }
  return {{{first_pass<T, true>(math, variant), finish_rows<MeanAndVariance<true>>},
           {second, finish_rows<MeanAndVariance<false>>}}};
}

}  // namespace

std::array<Stage, 2> norm_stages(const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_DTYPE(stages_of, math.dtype())(math, variant);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(norm_stages);

std::array<Stage, 2> find_norm_stages(const Target& target, const NormMath& math,
                                      PassVariant variant) {
  return NORMFUSE_FOR_TARGET(norm_stages, target)(math, variant);
}

}  // namespace normfuse::cpu
#endif
