// The order of summation, on which "same bits" rests. It depends on an element's index in its row
// and on nothing else:
//
//   1. A row is cut into chunks of 512 elements.
//   2. In a chunk, element i joins lane i mod 32, in index order, in float32.
//   3. The lanes are folded by halves: the j-th takes the (j + 16)-th, then the (j + 8)-th, and so
//      on. For bfloat16, whose loads part them so, the even lanes stand before the odd ones.
//   4. The chunks' sums are added in index order, in float64.
//
// That is at most 21 float32 roundings on any term, however long the row.
#if defined(NORMFUSE_CPU_SUMMATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_SUMMATION_INL_H
#undef NORMFUSE_CPU_SUMMATION_INL_H
#else
#define NORMFUSE_CPU_SUMMATION_INL_H
#endif

#include "cpu/lanes/convert-inl.h"

#include <array>
#include <cstddef>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

inline constexpr std::size_t kSumLanes = 32;

namespace detail {

#if !HWY_HAVE_SCALABLE
template <class D, class V>
HWY_INLINE float fold_vector(D /*d*/, V v) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(v);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return fold_vector(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
#endif
  }
}
#endif

}  // namespace detail

/// One chunk's 32 lanes. They are an array because SVE vectors cannot be members; on other targets
/// the compiler keeps them in registers.
template <class T>
class LaneSums {
 public:
  HWY_INLINE LaneSums() {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kSumLanes; i += lanes()) set(i, hn::Zero(DF()));
  }

  HWY_INLINE void add(std::size_t lane, VF a, VF b) {
    set(slot_of_a(lane), hn::Add(a, get(slot_of_a(lane))));
    set(slot_of_b(lane), hn::Add(b, get(slot_of_b(lane))));
  }

  HWY_INLINE void add_products(std::size_t lane, VF a, VF b, VF times_a, VF times_b) {
    set(slot_of_a(lane), hn::MulAdd(a, times_a, get(slot_of_a(lane))));
    set(slot_of_b(lane), hn::MulAdd(b, times_b, get(slot_of_b(lane))));
  }

  HWY_INLINE float fold() {
    fold_halves<kSumLanes / 2>();
#if HWY_HAVE_SCALABLE
    for (std::size_t half = lanes() / 2; half >= 1; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) sums_[i] += sums_[i + half];
    }
    return sums_[0];
#else
    return detail::fold_vector(DF(), get(0));
#endif
  }

 private:
  static HWY_INLINE std::size_t slot_of_a(std::size_t lane) {
    return Steps<T>::kEvenOdd ? lane / 2 : lane;
  }
  static HWY_INLINE std::size_t slot_of_b(std::size_t lane) {
    return Steps<T>::kEvenOdd ? (lane + kSumLanes) / 2 : lane + lanes();
  }

  // Down to one vector.
  template <std::size_t kHalf>
  HWY_INLINE void fold_halves() {
    if (kHalf < lanes()) return;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kHalf; i += lanes()) set(i, hn::Add(get(i), get(i + kHalf)));
    if constexpr (kHalf > 1) fold_halves<kHalf / 2>();
  }

  HWY_INLINE VF get(std::size_t lane) const { return hn::Load(DF(), &sums_[lane]); }
  HWY_INLINE void set(std::size_t lane, VF v) { hn::Store(v, DF(), &sums_[lane]); }

  HWY_ALIGN std::array<float, kSumLanes> sums_;
};

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
