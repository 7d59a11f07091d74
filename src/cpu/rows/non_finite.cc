#include "cpu/rows/non_finite.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "normfuse/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows/non_finite.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// As signed numbers, the highest bits are those of the largest positive value, NaN being largest.
// As unsigned ones, they are those of the largest negative value.
template <class T>
unsigned scan(const std::byte* values, std::int64_t count) {
  using Unsigned = hwy::UnsignedFromSize<sizeof(T)>;
  using Signed = std::make_signed_t<Unsigned>;
  Signed positive = 0;
  Unsigned negative = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    Unsigned bits = 0;
    std::memcpy(&bits, values + i * sizeof bits, sizeof bits);
    positive = std::max(positive, Signed(bits));
    negative = std::max(negative, bits);
  }
  constexpr Unsigned kInf = sizeof(T) == 4               ? 0x7F800000
                            : std::is_same_v<T, Float16> ? 0x7C00
                                                         : 0x7F80;
  constexpr Unsigned kNegativeInf = kInf | Unsigned(std::numeric_limits<Signed>::min());
  if (Unsigned(positive) > kInf || negative > kNegativeInf) return kNan;
  return (Unsigned(positive) == kInf ? kPlusInf : 0U) | (negative == kNegativeInf ? kMinusInf : 0U);
}

}  // namespace

NonFiniteScan non_finite_scan(DType dtype) { return NORMFUSE_FOR_DTYPE(scan, dtype); }

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(non_finite_scan);

NonFiniteScan find_non_finite_scan(const Target& target, DType dtype) {
  return NORMFUSE_FOR_TARGET(non_finite_scan, target)(dtype);
}

}  // namespace normfuse::cpu
#endif
