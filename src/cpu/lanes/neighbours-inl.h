// Steps whose neighbouring elements are pairs, in the order of lanes that Steps<T> has.
#if defined(NORMFUSE_CPU_NEIGHBOURS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_NEIGHBOURS_INL_H
#undef NORMFUSE_CPU_NEIGHBOURS_INL_H
#else
#define NORMFUSE_CPU_NEIGHBOURS_INL_H
#endif

#include "cpu/lanes/convert-inl.h"
#include "cpu/lanes/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

/// Each pair (a, b) becomes (-b, a).
template <class T>
HWY_INLINE V turn_neighbours(const V& v) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (!Steps<T>::kEvenOdd) {
    const VF signs = hn::OddEven(hn::Zero(DF()), hn::SignBit(DF()));
    return join(hn::Xor(hn::Reverse2(DF(), first(v)), signs),
                hn::Xor(hn::Reverse2(DF(), second(v)), signs));
  }
#endif
  return join(hn::Neg(second(v)), first(v));
}

/// A step in which each of half as many elements stands twice.
template <class T, class U>
HWY_INLINE V load_doubled(Whole /*access*/, const U* from) {
  VF each = Steps<T>::load_in_order(from);
  if constexpr (!std::is_same_v<U, T>) each = Steps<T>::clean_nan(each);
  if constexpr (Steps<T>::kEvenOdd) return join(each, each);
  HWY_ALIGN std::array<float, kMaxStep> doubled;
  bf16::store(Whole(), each, each, doubled.data());
  return join(hn::Load(DF(), doubled.data()), hn::Load(DF(), doubled.data() + lanes()));
}

template <class T, class U>
HWY_INLINE V load_doubled(First access, const U* from) {
  HWY_ALIGN std::array<U, kMaxStep / 2> buffer{};
  std::memcpy(buffer.data(), from, access.count / 2 * sizeof(U));
  return load_doubled<T>(Whole(), buffer.data());
}

/// From two steps of pairs, one of their first members and one of their second.
template <class T>
HWY_INLINE void load_members(Whole access, const T* from, V& firsts, V& seconds) {
  VF first_a, first_b, second_a, second_b, a, b;
  if constexpr (Steps<T>::kEvenOdd) {
    // A pair is one lane, so parting the lanes before widening takes half the shuffles.
    bf16::part(float_of(bf16::load_pairs(from)), float_of(bf16::load_pairs(from + step_size())), a,
               b);
    bf16::widen(bits_of(a), first_a, second_a);
    bf16::widen(bits_of(b), first_b, second_b);
  } else {
    Steps<T>::load(access, from, a, b);
    bf16::part(a, b, first_a, second_a);
    Steps<T>::load(access, from + step_size(), a, b);
    bf16::part(a, b, first_b, second_b);
  }
  firsts = join(first_a, first_b);
  seconds = join(second_a, second_b);
}

template <class T>
HWY_INLINE void load_members(First access, const T* from, V& firsts, V& seconds) {
  HWY_ALIGN std::array<T, 2 * kMaxStep> buffer{};
  std::memcpy(buffer.data(), from, 2 * access.count * sizeof(T));
  load_members(Whole(), buffer.data(), firsts, seconds);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
