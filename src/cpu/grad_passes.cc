// The norms' gradients. With `h = (x - mean) * rstd` and `g = dy * gamma`:
//
//   dx = (g - mean(g) - h * mean(g * h)) * rstd + dresidual,  dgamma += dy * h,  dbeta += dy
//
// RMSNorm has no means of x and g. Memory sees x, dy and dresidual read once, and dx written.
#include "cpu/passes.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/grad_passes.cc"
#include <hwy/foreach_target.h>

#include "cpu/sum_loops-inl.h"
#include "cpu/write_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// What both passes read. kPlain says that dy and gamma are T, with no offset, and that
// every output is wanted.
template <class T, bool kCentred, bool kPlain>
class GradInputs {
 public:
  HWY_INLINE GradInputs(const NormMath& math, const Tile& tile)
      : x_(tile, kX1),
        dy_(math, tile, kDy, 0),
        gamma_(math, tile),
        rstds_(tile, kRstd),
        means_(tile, kMean) {}

  HWY_INLINE void start_row() {
    rstd_ = *rstds_;
    if constexpr (kCentred) mean_ = *means_;
  }

  HWY_INLINE void advance(std::int64_t rows) {
    x_.advance(rows);
    dy_.advance(rows);
    rstds_.advance(rows);
    if (kCentred) means_.advance(rows);
  }

  HWY_INLINE const Gamma<T, kPlain>& gamma() const { return gamma_; }

  template <class Access>
  HWY_INLINE void read(Access access, std::size_t i, VF& h_a, VF& h_b, VF& dy_a, VF& dy_b) const {
    Steps<T>::load(access, x_ + i, h_a, h_b);
    if constexpr (kCentred) {
      h_a = hn::Sub(h_a, hn::Set(DF(), mean_));
      h_b = hn::Sub(h_b, hn::Set(DF(), mean_));
      Steps<T>::zero_others(access, h_a, h_b);
    }
    h_a = hn::Mul(h_a, rstd());
    h_b = hn::Mul(h_b, rstd());
    dy_.read(access, i, dy_a, dy_b);
  }

  HWY_INLINE VF rstd() const { return hn::Set(DF(), rstd_); }

 private:
  Cursor<const T> x_;
  Flexible<T, kPlain> dy_;
  Gamma<T, kPlain> gamma_;
  Cursor<const float> rstds_;
  Cursor<const float> means_;
  float rstd_ = 0;
  float mean_ = 0;
};

template <class T, bool kCentred, bool kPlain>
class GradTerms {
 public:
  using Element = T;
  static constexpr bool kSum = kCentred;
  static constexpr bool kProducts = true;
  static constexpr bool kStreamsX = false;
  static constexpr std::size_t kRowsRead = 3;

  HWY_INLINE GradTerms(const NormMath& math, const Tile& tile) : inputs_(math, tile) {}

  HWY_INLINE void start_row(const RowStatistics& /*statistics*/, std::int64_t /*row*/) {
    inputs_.start_row();
  }

  template <class Access>
  HWY_INLINE void add(Access access, std::size_t i, std::size_t lane, LaneSums<T>& sum,
                      LaneSums<T>& products) const {
    VF h_a, h_b, dy_a, dy_b, g_a, g_b;
    inputs_.read(access, i, h_a, h_b, dy_a, dy_b);
    inputs_.gamma().read(access, i, g_a, g_b);
    g_a = hn::Mul(g_a, dy_a);
    g_b = hn::Mul(g_b, dy_b);
    if constexpr (kCentred) sum.add(lane, g_a, g_b);
    products.add_products(lane, g_a, g_b, h_a, h_b);
  }

  HWY_INLINE void advance() { inputs_.advance(1); }

 private:
  GradInputs<T, kCentred, kPlain> inputs_;
};

// A NaN in x, dy, gamma or a statistic ends up here, so none reaches the rounding of dx.
struct GradMeans {
  template <class D>
  static HWY_INLINE auto apply(D d, const NormMath& math, RowStatistics& of, std::size_t row) {
    const auto mean_g = hn::Mul(hn::Load(d, &of.sum[row]), hn::Set(d, math.inverse_cols));
    const auto mean_gh = hn::Mul(hn::Load(d, &of.products[row]), hn::Set(d, math.inverse_cols));
    store_as_float(d, mean_g, &of.mean_g[row]);
    store_as_float(d, mean_gh, &of.mean_gh[row]);
    return hn::Le(hn::Add(hn::Abs(mean_g), hn::Abs(mean_gh)),
                  hn::Set(d, static_cast<double>(std::numeric_limits<float>::max())));
  }
};

// A weight gradient's sums for the block of rows at hand, in the slots that NormMath gives.
template <class T>
class SumSlots {
 public:
  HWY_INLINE SumSlots(const NormMath& math, const Tile& tile, Operand operand)
      : slots_(tile.row<float>(operand, 0)), odd_plane_(math.odd_plane) {}

  HWY_INLINE bool is_present() const { return slots_ != nullptr; }

  /// Which plane a step's first column is in stays the same along a row.
  HWY_INLINE void start_at(std::size_t column) {
    const auto base = [&](std::size_t offset) {
      float* slot = slots_ + NormMath::slot_in_planes(column % 2 + offset, odd_plane_);
      return reinterpret_cast<std::byte*>(slot) - column % 2 * kBytesPerColumn;
    };
    if (Steps<T>::kEvenOdd && is_present()) {
      plane_a_ = base(0);
      plane_b_ = base(1);
    }
  }

  template <class Access>
  HWY_INLINE void load(Access access, std::size_t i, VF& a, VF& b) const {
    if constexpr (!Steps<T>::kEvenOdd) {
      Steps<T>::load(access, slots_ + i, a, b);
    } else if constexpr (std::is_same_v<Access, First>) {
      VF unused;
      Steps<float>::load(First{(access.count + 1) / 2}, in_plane(plane_a_, i), a, unused);
      Steps<float>::load(First{access.count / 2}, in_plane(plane_b_, i), b, unused);
    } else {
      a = hn::LoadU(DF(), in_plane(plane_a_, i));
      b = hn::LoadU(DF(), in_plane(plane_b_, i));
    }
  }

  // Never streamed: the next row wants them again.
  HWY_INLINE void store(Whole whole, std::size_t i, VF a, VF b) const {
    if constexpr (Steps<T>::kEvenOdd) {
      hn::StoreU(a, DF(), in_plane(plane_a_, i));
      hn::StoreU(b, DF(), in_plane(plane_b_, i));
    } else {
      Steps<T>::store(whole, a, b, slots_ + i);
    }
  }

  HWY_INLINE void store(First first, std::size_t i, VF a, VF b) const {
    if constexpr (Steps<T>::kEvenOdd) {
      Steps<float>::store(First{(first.count + 1) / 2}, a, a, in_plane(plane_a_, i));
      Steps<float>::store(First{first.count / 2}, b, b, in_plane(plane_b_, i));
    } else {
      Steps<T>::store(first, a, b, slots_ + i);
    }
  }

 private:
  static constexpr std::size_t kBytesPerColumn = sizeof(float) / 2;

  static HWY_INLINE float* in_plane(std::byte* plane, std::size_t column) {
    return reinterpret_cast<float*>(plane + column * kBytesPerColumn);
  }

  float* slots_;
  std::size_t odd_plane_;
  std::byte* plane_a_ = nullptr;
  std::byte* plane_b_ = nullptr;
};

template <class T, bool kCentred, bool kPlain>
class GradWriter {
 public:
  using Element = T;
  static constexpr std::size_t kRowsRead = 3;

  HWY_INLINE GradWriter(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                        std::int64_t first_row)
      : inputs_(math, tile),
        dresidual_(tile, kDResidual),
        dx_(tile, kDx),
        dgamma_(math, tile, kDGammaSums),
        dbeta_(math, tile, kDBetaSums),
        statistics_(&statistics),
        row_(first_row) {}

  HWY_INLINE void start_row(std::size_t column) {
    inputs_.start_row();
    dgamma_.start_at(column);
    if (kCentred) dbeta_.start_at(column);
    mean_g_ = statistics_->mean_g[row_];
    mean_gh_ = statistics_->mean_gh[row_];
  }

  HWY_INLINE void advance(std::int64_t rows) {
    inputs_.advance(rows);
    dresidual_.advance(rows);
    dx_.advance(rows);
    row_ += rows;
  }

  // The weights' sums take the rows in order, so sharing a step among rows changes no bit.
  template <class Access, class... Others>
  HWY_INLINE void step(Access access, std::size_t i, const Others&... others) const {
    const bool has_dgamma = kPlain || dgamma_.is_present();
    const bool has_dbeta = kCentred && (kPlain || dbeta_.is_present());
    VF gamma_a, gamma_b, dgamma_a, dgamma_b, dbeta_a, dbeta_b;
    dgamma_a = dgamma_b = dbeta_a = dbeta_b = hn::Zero(DF());
    inputs_.gamma().read(access, i, gamma_a, gamma_b);
    if (has_dgamma) dgamma_.load(access, i, dgamma_a, dgamma_b);
    if (has_dbeta) dbeta_.load(access, i, dbeta_a, dbeta_b);
    write(access, i, gamma_a, gamma_b, dgamma_a, dgamma_b, dbeta_a, dbeta_b);
    (others.write(access, i, gamma_a, gamma_b, dgamma_a, dgamma_b, dbeta_a, dbeta_b), ...);
    if (has_dgamma) dgamma_.store(access, i, dgamma_a, dgamma_b);
    if (has_dbeta) dbeta_.store(access, i, dbeta_a, dbeta_b);
  }

  HWY_INLINE std::size_t first_aligned(std::size_t cols) const {
    return std::min(bytes_to_line(dx_ + 0) / sizeof(T), cols);
  }

 private:
  template <class Access>
  HWY_INLINE void write(Access access, std::size_t i, VF gamma_a, VF gamma_b, VF& dgamma_a,
                        VF& dgamma_b, VF& dbeta_a, VF& dbeta_b) const {
    VF h_a, h_b, dy_a, dy_b;
    inputs_.read(access, i, h_a, h_b, dy_a, dy_b);
    dgamma_a = hn::MulAdd(dy_a, h_a, dgamma_a);
    dgamma_b = hn::MulAdd(dy_b, h_b, dgamma_b);
    dbeta_a = hn::Add(dy_a, dbeta_a);
    dbeta_b = hn::Add(dy_b, dbeta_b);
    if (!kPlain && !dx_) return;
    VF a = hn::Set(DF(), kNothing);
    VF b = a;
    if (dresidual_) Steps<T>::load(access, dresidual_ + i, a, b);
    Steps<T>::store(access, dx(dy_a, gamma_a, h_a, a), dx(dy_b, gamma_b, h_b, b), dx_ + i);
  }

  HWY_INLINE VF dx(VF dy, VF gamma, VF h, VF dresidual) const {
    const VF centred =
        kCentred ? hn::MulSub(dy, gamma, hn::Set(DF(), mean_g_)) : hn::Mul(dy, gamma);
    return hn::MulAdd(hn::NegMulAdd(h, hn::Set(DF(), mean_gh_), centred), inputs_.rstd(),
                      dresidual);
  }

  GradInputs<T, kCentred, kPlain> inputs_;
  Cursor<const T> dresidual_;
  Cursor<T> dx_;
  SumSlots<T> dgamma_;
  SumSlots<T> dbeta_;
  const RowStatistics* statistics_;
  std::int64_t row_;
  float mean_g_ = 0;
  float mean_gh_ = 0;
};

template <class T, bool kCentred, bool kPlain>
Passes passes_with(PassVariant variant) {
  return {{{{sum_pass<GradTerms<T, kCentred, kPlain>>(variant), finish_rows<GradMeans>}}},
          write_pass<GradWriter<T, kCentred, kPlain>, kPlain>(variant)};
}

template <class T>
Passes passes_of(const NormMath& math, PassVariant variant) {
  const bool has_all =
      math.has(kDx) && math.has(kDGammaSums) && math.has(kDBetaSums) == math.centred;
  if (has_plain_gamma(math) && math.dtypes[kDy] == math.dtype() && has_all) {
    return math.centred ? passes_with<T, true, kTuned>(variant)
                        : passes_with<T, false, kTuned>(variant);
  }
  return math.centred ? passes_with<T, true, false>(variant)
                      : passes_with<T, false, false>(variant);
}

}  // namespace

Passes grad_passes(const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_DTYPE(passes_of, math.dtype())(math, variant);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(grad_passes);

Passes find_grad_passes(const Target& target, const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_TARGET(grad_passes, target)(math, variant);
}

}  // namespace normfuse::cpu
#endif
