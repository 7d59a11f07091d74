// A gradient's pass that writes, for a row with an Inf or a NaN, as every row is when a loss scale
// overflows. dx is all NaN, but the row still adds to the weights' gradients as on the slow path.
// So this is that path on float64 vectors, with the same bits.
#if defined(NORMFUSE_CPU_WIDE_PASS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_WIDE_PASS_INL_H
#undef NORMFUSE_CPU_WIDE_PASS_INL_H
#else
#define NORMFUSE_CPU_WIDE_PASS_INL_H
#endif

#include "cpu/rows/step-inl.h"

#include "cpu/rows/passes.h"

// V has vectors as members.
#undef NORMFUSE_HAS_WIDE_PASS
#define NORMFUSE_HAS_WIDE_PASS (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)

#if NORMFUSE_HAS_WIDE_PASS
HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE::wide {

namespace fast = cpu::HWY_NAMESPACE;
using DD = hn::Repartition<double, DF>;
using VD = hn::Vec<DD>;

struct V {
  VD a, b, c, d;
};

HWY_INLINE V widen(const fast::V& v) {
  const hn::Half<DF> half;
  return {
      hn::PromoteTo(DD(), hn::LowerHalf(half, v.a)), hn::PromoteTo(DD(), hn::UpperHalf(half, v.a)),
      hn::PromoteTo(DD(), hn::LowerHalf(half, v.b)), hn::PromoteTo(DD(), hn::UpperHalf(half, v.b))};
}

HWY_INLINE fast::V narrow(const V& v) {
  const hn::Half<DF> half;
  return {hn::Combine(DF(), hn::DemoteTo(half, v.b), hn::DemoteTo(half, v.a)),
          hn::Combine(DF(), hn::DemoteTo(half, v.d), hn::DemoteTo(half, v.c))};
}

#undef NORMFUSE_ON_ALL
#define NORMFUSE_ON_ALL(name, function)                                                      \
  HWY_INLINE V name(const V& x, const V& y) {                                                \
    return {function(x.a, y.a), function(x.b, y.b), function(x.c, y.c), function(x.d, y.d)}; \
  }

NORMFUSE_ON_ALL(add, hn::Add)
NORMFUSE_ON_ALL(sub, hn::Sub)
NORMFUSE_ON_ALL(mul, hn::Mul)
NORMFUSE_ON_ALL(divide, hn::Div)
NORMFUSE_ON_ALL(larger, hn::Max)
NORMFUSE_ON_ALL(smaller, hn::Min)

HWY_INLINE V constant(double value) {
  const VD v = hn::Set(DD(), value);
  return {v, v, v, v};
}
HWY_INLINE V to_float32(const V& v) { return widen(narrow(v)); }
HWY_INLINE V mul_add(const V& a, const V& b, const V& c) { return add(mul(a, b), c); }
HWY_INLINE V mul_sub(const V& a, const V& b, const V& c) { return sub(mul(a, b), c); }
HWY_INLINE V neg_mul_add(const V& a, const V& b, const V& c) { return sub(c, mul(a, b)); }
// In this order they keep a NaN.
HWY_INLINE V at_least(const V& v, float least) { return larger(constant(least), v); }
HWY_INLINE V at_most(const V& v, float most) { return smaller(constant(most), v); }
HWY_INLINE V as_exponent(const V& v) { return widen(fast::as_exponent(narrow(v))); }

#include "formulas/row-inl.h"

#include "formulas/activations-inl.h"

/// The row that the formula sees. Its loads and stores are the fast path's.
template <class F, class T, bool kIsTail>
struct Columns {
  using Formula = F;
  using Element = T;
  using Of = General<F, T, Source::read>;
  static constexpr Form kForm = Of::kForm;

  HWY_INLINE const Settings& settings() const { return step.settings(); }
  HWY_INLINE DType dtype(Operand operand) const { return step.dtype(operand); }
  HWY_INLINE V mean_gradient() const { return constant(NAN); }
  HWY_INLINE V mean_product() const { return constant(NAN); }

  template <Operand kOperand, class U>
  HWY_INLINE V read() const {
    return widen(step.template read<kOperand, U>());
  }
  template <Operand kOperand, class U>
  HWY_INLINE void write(const V& v) const {
    // Known beforehand, which spares all of its arithmetic.
    const fast::V y = kOperand == F::dx ? fast::constant(NAN) : narrow(v);
    step.template write<kOperand, U>({Steps<T>::clean_nan(y.a), Steps<T>::clean_nan(y.b)});
  }
  template <Operand kOperand>
  HWY_INLINE void add_to(const V& a, const V& b) const {
    step.store_sums(kOperand, narrow(add(widen(step.load_sums(kOperand)), mul(a, b))));
  }

  Step<Of, std::conditional_t<kIsTail, First, Whole>> step;
};

template <class F, class T>
void write_piece(const Facts& call, const Tile& piece) {
  static constexpr RowStatistics kUnused{};
  const auto cols = static_cast<std::size_t>(piece.cols);
  Cursor<General<F, T, Source::read>> at(call, piece, kUnused, 0);
  at.start_row(0);
  std::size_t column = 0;
  for (; column + step_size() <= cols; column += step_size()) {
    const Columns<F, T, false> whole{{{{}, at}, {}, column}};
    write_results(whole, value_of(whole));
  }
  if (column == cols) return;
  const Columns<F, T, true> tail{{{{}, at}, {cols - column}, column}};
  write_results(tail, value_of(tail));
}

template <class F>
SpoiltPass choose_write(DType dtype) {
  if constexpr (F::kStatistic.is_of_gradient) return NORMFUSE_FOR_DTYPE(write_piece, dtype, F);
  return nullptr;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE::wide
HWY_AFTER_NAMESPACE();
#endif

#endif
