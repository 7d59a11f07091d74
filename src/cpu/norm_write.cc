// The forward norms' last pass. It reads the row from cache and writes y; for AddRmsNormCast y in
// float32 too, and for `once` x.
#include "cpu/passes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm_write.cc"
#include <hwy/foreach_target.h>

#include "cpu/write_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// The common cases have code of their own, free of branches: plain weights, with or without y in
// float32. The general one decides at each step.
enum class Case { plain, plain_with_float, general };

template <class T, bool kCentred, Rounding kRounding, Case kCase>
class NormWriter {
  static constexpr bool kOnce = kRounding == Rounding::once;
  static constexpr bool kPlain = kCase != Case::general;

 public:
  using Element = T;
  static constexpr std::size_t kRowsRead = 2;

  HWY_INLINE NormWriter(const NormMath& math, const Tile& tile, const RowStatistics& statistics,
                        std::int64_t first_row)
      : source_(math, tile),
        gamma_(math, tile),
        beta_(math, tile, kBeta, kNothing),
        x_(tile, kX),
        y_(tile, kY),
        y_float_(tile, kYFloat),
        statistics_(&statistics),
        row_(first_row) {}

  HWY_INLINE void start_row(std::size_t /*column*/) {
    rstd_ = statistics_->rstd[row_];
    if constexpr (kCentred) {
      mean_ = statistics_->mean[row_];
      shift_ = statistics_->shift[row_];
    }
  }

  HWY_INLINE void advance(std::int64_t rows) {
    source_.advance(rows);
    x_.advance(rows);
    y_.advance(rows);
    y_float_.advance(rows);
    row_ += rows;
  }

  template <class Access, class... Others>
  HWY_INLINE void step(Access access, std::size_t i, const Others&... others) const {
    VF gamma_a;
    VF gamma_b;
    VF beta_a = hn::Zero(DF());
    VF beta_b = beta_a;
    gamma_.read(access, i, gamma_a, gamma_b);
    if constexpr (kCentred) beta_.read(access, i, beta_a, beta_b);
    write(access, i, gamma_a, gamma_b, beta_a, beta_b);
    (others.write(access, i, gamma_a, gamma_b, beta_a, beta_b), ...);
  }

  HWY_INLINE std::size_t first_aligned(std::size_t cols) const {
    const std::size_t first = bytes_to_line(y_ + 0) / sizeof(T);
    const bool agree = first < cols && (!has_float() || bytes_to_line(y_float_ + first) == 0) &&
                       (!kOnce || bytes_to_line(x_ + first) == 0);
    return agree ? first : cols;
  }

 private:
  HWY_INLINE bool has_float() const {
    if constexpr (kCentred || sizeof(T) == 4) return false;
    return kPlain ? kCase == Case::plain_with_float : static_cast<bool>(y_float_);
  }

  template <class Access>
  HWY_INLINE void write(Access access, std::size_t i, VF gamma_a, VF gamma_b, VF beta_a,
                        VF beta_b) const {
    VF a;
    VF b;
    source_.read(access, i, a, b);
    if constexpr (kOnce) Steps<T>::store(access, a, b, x_ + i);
    a = normalise(a, gamma_a, beta_a);
    b = normalise(b, gamma_b, beta_b);
    Steps<T>::store(access, a, b, y_ + i);
    if (!has_float()) return;
    if constexpr (kOnce) {
      Steps<T>::store(access, a, b, y_float_ + i);
    } else {
      Steps<T>::store_rounded(access, a, b, y_float_ + i);
    }
  }

  HWY_INLINE VF normalise(VF v, VF gamma, [[maybe_unused]] VF beta) const {
    const DF d;
    if constexpr (kCentred) {
      const VF h = hn::MulAdd(hn::Sub(v, hn::Set(d, mean_)), hn::Set(d, rstd_), hn::Set(d, shift_));
      return hn::MulAdd(h, gamma, beta);
    } else {
      const VF h = hn::Mul(v, hn::Set(d, rstd_));
      return hn::Mul(kRounding == Rounding::llama ? Steps<T>::round(h) : h, gamma);
    }
  }

  std::conditional_t<kOnce, Sum<T, kCentred>, Stored<T>> source_;
  Gamma<T, kPlain> gamma_;
  Flexible<T, kPlain> beta_;
  Cursor<T> x_;
  Cursor<T> y_;
  Cursor<float> y_float_;
  const RowStatistics* statistics_;
  std::int64_t row_;
  float rstd_ = 0;
  float mean_ = 0;
  float shift_ = 0;
};

template <class T, bool kCentred, Rounding kRounding>
WritePass write_with(const NormMath& math, PassVariant variant) {
  if constexpr (kTuned) {
    if (has_plain_gamma(math) && (!kCentred || math.dtypes[kBeta] == math.dtype())) {
      if constexpr (!kCentred && sizeof(T) == 2) {
        if (math.has(kYFloat)) {
          return write_pass<NormWriter<T, false, kRounding, Case::plain_with_float>, true>(variant);
        }
      }
      return write_pass<NormWriter<T, kCentred, kRounding, Case::plain>, true>(variant);
    }
  }
  return write_pass<NormWriter<T, kCentred, kRounding, Case::general>, false>(variant);
}

template <class T>
WritePass write_of(const NormMath& math, PassVariant variant) {
  if constexpr (sizeof(T) == 2) {
    if (math.stores_x_last()) {
      return math.centred ? write_with<T, true, Rounding::once>(math, variant)
                          : write_with<T, false, Rounding::once>(math, variant);
    }
    if (math.rounding == Rounding::llama) {
      return write_with<T, false, Rounding::llama>(math, variant);
    }
  }
  return math.centred ? write_with<T, true, Rounding::unfused>(math, variant)
                      : write_with<T, false, Rounding::unfused>(math, variant);
}

}  // namespace

WritePass norm_write(const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_DTYPE(write_of, math.dtype())(math, variant);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(norm_write);

WritePass find_norm_write(const Target& target, const NormMath& math, PassVariant variant) {
  return NORMFUSE_FOR_TARGET(norm_write, target)(math, variant);
}

}  // namespace normfuse::cpu
#endif
