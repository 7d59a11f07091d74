// The vector types of the kernels, and the ways to access a step: two float32 vectors.
//
// Highway includes an -inl.h once per target, hence the guards that toggle.
#if defined(NORMFUSE_CPU_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NORMFUSE_CPU_VECTOR_INL_H
#undef NORMFUSE_CPU_VECTOR_INL_H
#else
#define NORMFUSE_CPU_VECTOR_INL_H
#endif

#include "cpu/targets.h"

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

// For a loop over the steps of 32 elements. Unrolled, its sums stay in registers; on the old
// targets that is not worth the code.
#undef NORMFUSE_UNROLL_STEPS
#if HWY_NATIVE_FMA
#define NORMFUSE_UNROLL_STEPS _Pragma("GCC unroll 4")
#else
#define NORMFUSE_UNROLL_STEPS _Pragma("GCC unroll 1")
#endif

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// At most 512 bits, so that a step never exceeds the 32 lanes of the summation order.
using DF = hn::CappedTag<float, 16>;
using DU = hn::RebindToUnsigned<DF>;
using DI = hn::RebindToSigned<DF>;
using VF = hn::Vec<DF>;
using VU = hn::Vec<DU>;
using VI = hn::Vec<DI>;
/// 16-bit lanes: as many as VF has, and a whole step's (which the one-lane target lacks).
using DHalfStep = hn::Rebind<std::uint16_t, DF>;
#if HWY_TARGET != HWY_SCALAR
using DStep = hn::Repartition<std::uint16_t, DF>;
#endif

inline constexpr std::size_t kMaxStep = 2 * hn::MaxLanes(DF());
HWY_INLINE std::size_t lanes() { return hn::Lanes(DF()); }
HWY_INLINE std::size_t step_size() { return 2 * lanes(); }

/// A step is accessed whole; whole, aligned and stored past the caches; or only at its start.
struct Whole {};
struct Streamed : Whole {};
struct First {
  std::size_t count;
};

HWY_INLINE VU splat(std::uint32_t bits) { return hn::Set(DU(), bits); }
HWY_INLINE VU bits_of(VF v) { return hn::BitCast(DU(), v); }
HWY_INLINE VF float_of(VU bits) { return hn::BitCast(DF(), bits); }

/// For Highway's loads and stores only, which may alias anything.
template <class T>
HWY_INLINE auto* as_uint16(T* elements) {
  using Lane = std::conditional_t<std::is_const_v<T>, const std::uint16_t, std::uint16_t>;
  return reinterpret_cast<Lane*>(elements);
}

template <class Access, class D, class V>
HWY_INLINE void put(Access /*access*/, D d, V v, hn::TFromD<D>* to) {
  if constexpr (std::is_same_v<Access, Streamed>) {
    hn::Stream(v, d, to);
  } else {
    hn::StoreU(v, d, to);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
