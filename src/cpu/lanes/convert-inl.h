// The one place where kernels touch tensor elements. Loads widen to float32 vectors and stores
// narrow, in registers.
#if defined(NORMFUSE_CPU_CONVERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_CONVERT_INL_H
#undef NORMFUSE_CPU_CONVERT_INL_H
#else
#define NORMFUSE_CPU_CONVERT_INL_H
#endif

#include "cpu/lanes/bfloat16-inl.h"
#include "cpu/lanes/float16-inl.h"
#include "cpu/lanes/partial-inl.h"
#include "cpu/lanes/vector-inl.h"

#include <algorithm>
#include <array>
#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Steps of a kernel whose activations are T. Its tensors may have any float type.
/// Which element is in which lane depends on T alone, so that they all agree.
template <class T>
class Steps {
 public:
  /// Whether `a` has the step's even elements and `b` its odd ones, rather than its two halves.
  static constexpr bool kEvenOdd = std::is_same_v<T, BFloat16>;

  template <class Element>
  static HWY_INLINE void load(Whole /*access*/, const Element* from, VF& a, VF& b) {
    if constexpr (kEvenOdd && std::is_same_v<Element, Float16>) {
      bf16::part(f16::load(from), f16::load(from + lanes()), a, b);
    } else if constexpr (kEvenOdd) {
      bf16::load(from, a, b);
    } else {
      a = load_in_order(from);
      b = load_in_order(from + lanes());
    }
  }

  /// Half a step.
  static HWY_INLINE VF load_in_order(const float* from) { return hn::LoadU(DF(), from); }
  static HWY_INLINE VF load_in_order(const Float16* from) { return f16::load(from); }
  static HWY_INLINE VF load_in_order(const BFloat16* from) { return bf16::load_in_order(from); }

  /// The other elements read as zero.
  template <class Element>
  static HWY_INLINE void load(First first, const Element* from, VF& a, VF& b) {
    HWY_ALIGN std::array<Element, kMaxStep> buffer{};
    copy_first</*kToBuffer=*/true>(first.count, from, buffer.data());
    load(Whole(), buffer.data(), a, b);
  }

  /// Makes them zero again, after arithmetic that may have changed that.
  static HWY_INLINE void zero_others(Whole /*access*/, VF& /*a*/, VF& /*b*/) {}
  static HWY_INLINE void zero_others(First first, VF& a, VF& b) {
    const std::size_t in_a = kEvenOdd ? (first.count + 1) / 2 : std::min(first.count, lanes());
    a = hn::IfThenElseZero(hn::FirstN(DF(), in_a), a);
    b = hn::IfThenElseZero(hn::FirstN(DF(), first.count - in_a), b);
  }

  /// Rounds to nearest, ties to even.
  template <class Access, class Element>
  static HWY_INLINE void store(Access access, VF a, VF b, Element* to) {
    if constexpr (std::is_same_v<Access, First>) {
      HWY_ALIGN std::array<Element, kMaxStep> buffer;
      store(Whole(), a, b, buffer.data());
      copy_first</*kToBuffer=*/false>(access.count, buffer.data(), to);
    } else if constexpr (kEvenOdd && std::is_same_v<Element, Float16>) {
      HWY_ALIGN std::array<float, kMaxStep> in_order;
      bf16::store(Whole(), a, b, in_order.data());
      f16::store(access, hn::Load(DF(), in_order.data()), hn::Load(DF(), &in_order[lanes()]), to);
    } else if constexpr (kEvenOdd) {
      bf16::store(access, a, b, to);
    } else if constexpr (std::is_same_v<Element, Float16>) {
      f16::store(access, a, b, to);
    } else if constexpr (std::is_same_v<Element, BFloat16>) {
      bf16::store_upper_halves(access, bf16::to_upper_half(a), bf16::to_upper_half(b), to);
    } else {
      put(access, DF(), a, to);
      put(access, DF(), b, to + lanes());
    }
  }

  // Next to a store of the same values as T, the compiler does the common work of these two once.

  /// What storing as T and loading again would give.
  static HWY_INLINE VF round(VF v) {
    if constexpr (kEvenOdd) return bf16::round(v);
    if constexpr (std::is_same_v<T, Float16>) return f16::round(v);
    return v;
  }

  /// Stores `round(a)` and `round(b)`.
  template <class Access>
  static HWY_INLINE void store_rounded(Access access, VF a, VF b, float* to) {
    if constexpr (kEvenOdd && !std::is_same_v<Access, First>) {
      bf16::store_rounded(access, a, b, to);
    } else {
      store(access, round(a), round(b), to);
    }
  }

  /// Rounding to bfloat16 would carry a NaN's lower payload into its sign. Arithmetic and bfloat16
  /// loads make no such NaN, so only the user's other types must pass through here on their way.
  static HWY_INLINE VF clean_nan(VF v) {
    return kEvenOdd ? hn::IfThenElse(hn::Eq(v, v), v, float_of(splat(0x7FC00000))) : v;
  }

 private:
  // Touches no byte of the tensor past `count` elements. The buffer holds a whole step.
  template <bool kToBuffer, class Element>
  static HWY_INLINE void copy_first(std::size_t count, const Element* from, Element* to) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == NORMFUSE_NEON
    partial::copy_first<kToBuffer>(count, from, to);
#elif HWY_MEM_OPS_MIGHT_FAULT || HWY_TARGET == HWY_SCALAR
    std::memcpy(to, from, count * sizeof(Element));
#else
    using Lane = hwy::UnsignedFromSize<sizeof(Element)>;
    const hn::Repartition<Lane, DF> d;
    if (count > kMaxStep) __builtin_unreachable();
#pragma GCC unroll 2
    for (std::size_t i = 0; i < step_size(); i += hn::Lanes(d)) {
      const auto mask = hn::FirstN(d, count > i ? count - i : 0);
      const Lane* source = reinterpret_cast<const Lane*>(from) + i;
      Lane* target = reinterpret_cast<Lane*>(to) + i;
      // Whole vectors on the buffer's side let the compiler do without it.
      if constexpr (kToBuffer) {
        hn::Store(hn::MaskedLoad(mask, d, source), d, target);
      } else {
        hn::BlendedStore(hn::Load(d, source), mask, d, target);
      }
    }
#endif
  }
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
