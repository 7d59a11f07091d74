// Three ways from values to codes. Each gives those of a float32 division, and the first two, where
// they suit, do so faster.
#if defined(NORMFUSE_CPU_QUOTIENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_QUOTIENTS_INL_H
#undef NORMFUSE_CPU_QUOTIENTS_INL_H
#else
#define NORMFUSE_CPU_QUOTIENTS_INL_H
#endif

#include "cpu/lanes/bytes-inl.h"
#include "cpu/lanes/convert-inl.h"
#include "cpu/lanes/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

// Elsewhere, putting even and odd codes together costs what parting them has saved.
template <class T>
using StepsOf = Steps<std::conditional_t<HWY_TARGET == HWY_AVX3, T, float>>;

/// In the order of lanes that values of T have.
template <class T, class Access>
HWY_INLINE V load_beside(Access access, const auto* from) {
  VF a;
  VF b;
  StepsOf<T>::load(access, from, a, b);
  return join(a, b);
}

/// For int8 from 16-bit values, with their own scale. `127 * v / largest` is then a tie, or at
/// least 2^-19 of itself from one. Since 127 is prime, the only tie is at half the largest value,
/// unless 127 divides that value's significand. The factor leans to the side that this tie takes.
struct ByProduct {
  /// 0 where there is none.
  static HWY_INLINE VF factors(VF largest, VF scale, VF reciprocal) {
    const auto number = [](float value) HWY_ATTR { return hn::Set(DF(), value); };
    const VF significand =
        float_of(hn::Or(hn::And(bits_of(largest), splat(0x7FFFFF)), splat(150 << 23)));
    const VF multiple = hn::Mul(hn::Round(hn::Mul(significand, number(1.0F / 127))), number(127));
    const auto is_below_127 =
        hn::Lt(hn::NegMulAdd(number(127), scale, largest), hn::Mul(scale, number(-0x1p-18F)));
    const VF leaning = hn::IfThenElse(is_below_127, number(1 - 0x1p-21F), number(1 + 0x1p-21F));
    return hn::IfThenZeroElse(hn::Eq(significand, multiple), hn::Mul(reciprocal, leaning));
  }

  HWY_INLINE VI code_of(VF v) const { return bytes::to_int8(hn::Mul(v, hn::Set(DF(), factor))); }

  float factor;
};

/// For a scale that the values gave, so that no quotient overflows. One correction of the product
/// with the reciprocal always has the division's bits (Brisebarre, Muller and Raina, 2004).
template <class Code>
struct ByReciprocal {
  /// 0 where the remainder or the reciprocal could be subnormal.
  static HWY_INLINE VF reciprocals(VF scale) {
    const auto suits =
        hn::And(hn::Ge(scale, hn::Set(DF(), 0x1p-64F)), hn::Le(scale, hn::Set(DF(), 0x1p64F)));
    return hn::IfThenElseZero(suits, hn::Div(hn::Set(DF(), 1), scale));
  }

  HWY_INLINE VI code_of(VF v) const {
    const VF dividend = std::is_integral_v<Code> ? v : hn::Abs(v);
    const VF rough = hn::Mul(dividend, hn::Set(DF(), reciprocal));
    const VF remainder = hn::NegMulAdd(rough, hn::Set(DF(), scale), dividend);
    const VF quotient = hn::MulAdd(remainder, hn::Set(DF(), reciprocal), rough);
    if constexpr (std::is_integral_v<Code>) return bytes::to_int8(quotient);
    return bytes::to_float8<Code>(quotient, v);
  }

  float scale;
  float reciprocal;
};

/// For any scale and any value.
template <class Code>
struct ByDivision {
  HWY_INLINE VI code_of(VF quotient) const {
    const auto is_number = hn::Eq(quotient, quotient);
    const VF largest = hn::Set(DF(), bytes::kLargest<Code>);
    if constexpr (std::is_integral_v<Code>) {
      const VF clamped = hn::Min(hn::Max(quotient, hn::Set(DF(), -128)), largest);
      return bytes::to_int8(hn::IfThenElseZero(is_number, clamped));
    } else {
      const VF clamped = hn::Min(hn::Abs(quotient), largest);
      return bytes::to_float8<Code>(
          hn::IfThenElse(is_number, clamped, hn::Set(DF(), bytes::kLastCode<Code>)),
          hn::IfThenElseZero(is_number, quotient));
    }
  }

  template <class T, class Access>
  HWY_INLINE V quotient(Access access, std::size_t column, const V& v) const {
    V divisor = constant(scale);
    if (scales != nullptr) divisor = load_beside<T>(access, scales + column);
    V addend = constant(zero_point);
    if (zero_points != nullptr) addend = load_beside<T>(access, zero_points + column);
    return add(divide(v, divisor), addend);
  }

  float scale;
  float zero_point = kNothing;
  const float* scales = nullptr;
  const float* zero_points = nullptr;
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
