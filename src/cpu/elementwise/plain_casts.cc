// The rarer casts, as plain loops among the types that C++ has. The compiler makes vector code of
// those for the usual settings.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "cpu/elementwise/span.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise/plain_casts.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

// A bool as it lies in a user's memory, where any byte but 0 is true.
enum class Flag : std::uint8_t {};

template <class T>
HWY_INLINE auto value_of(T element) {
  if constexpr (std::is_same_v<T, Flag>) {
    return static_cast<std::uint8_t>(element != Flag());
  } else {
    return element;
  }
}

// Holds a value and both of its neighbours. Not long double, whose unit on x86 has a rounding mode
// and traps of its own.
__extension__ using WideInteger = __int128;
template <class From>
using Exact = std::conditional_t<std::is_same_v<From, std::int64_t>, WideInteger, double>;

template <class To, class Wide>
To round_to_float(Wide exact, To nearest, CastMode mode) {
  const auto widen = [](To value) { return static_cast<Wide>(value); };
  if (std::isnan(nearest) || widen(nearest) == exact) return nearest;
  const bool is_outer = (widen(nearest) > exact) == (exact > 0);
  using Bits = std::conditional_t<sizeof(To) == 4, std::uint32_t, std::uint64_t>;
  const Bits inner_bits = std::bit_cast<Bits>(nearest) - (is_outer ? 1 : 0);
  const auto inner = std::bit_cast<To>(inner_bits);
  const auto outer = std::bit_cast<To>(inner_bits + 1);
  if (mode == CastMode::floor) return exact < 0 ? outer : inner;
  if (mode == CastMode::ceil) return exact < 0 ? inner : outer;
  if (mode == CastMode::trunc) return inner;
  if (mode == CastMode::odd) return std::bit_cast<To>(inner_bits | 1);
  return exact - widen(inner) == widen(outer) - exact ? outer : nearest;
}

// The way to a 16-bit float. It has no branch.
HWY_INLINE float round_to_odd(double exact) {
  const auto nearest = static_cast<float>(exact);
  const double excess = std::abs(double(nearest)) - std::abs(exact);
  const std::uint32_t inner = std::bit_cast<std::uint32_t>(nearest) - (excess > 0 ? 1 : 0);
  return std::bit_cast<float>(inner | (std::abs(excess) > 0 ? 1 : 0));
}

HWY_INLINE double round_to_whole(double value, CastMode mode) {
  if (mode == CastMode::trunc) return value;  // The conversion does that.
  if (mode == CastMode::floor) return std::floor(value);
  if (mode == CastMode::ceil) return std::ceil(value);
  return mode == CastMode::round ? std::round(value) : std::rint(value);
}

template <class To>
HWY_INLINE To saturate_float(double value) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kMost = static_cast<double>(Limits::max());
  constexpr auto kLeast = static_cast<double>(Limits::min());
  if constexpr (sizeof(To) == 8) {
    if (std::abs(value) < kMost) [[likely]]
      return static_cast<To>(value);
    return value > 0 ? Limits::max() : value < 0 ? Limits::min() : 0;
  }
  const double number = std::isnan(value) ? 0 : value;
  const double bounded = number < kLeast ? kLeast : number;
  return static_cast<To>(bounded > kMost ? kMost : bounded);
}

template <class To, class From>
HWY_INLINE To convert(From value, SpanSettings settings) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, Flag>) {
    return Flag(value != 0);
  } else if constexpr (std::is_floating_point_v<To>) {
    if constexpr (std::numeric_limits<From>::digits <= Limits::digits)
      return static_cast<To>(value);
    if constexpr (std::is_same_v<From, double>) {
      if (settings.saturate && std::isfinite(value))
        value = std::clamp<From>(value, Limits::lowest(), Limits::max());
    }
    if constexpr (std::is_same_v<To, float>) {
      constexpr std::int64_t kExactInDouble = std::int64_t{1} << 53;
      if (settings.mode == CastMode::odd && (!std::is_same_v<From, std::int64_t> ||
                                             (value > -kExactInDouble && value < kExactInDouble)))
        return round_to_odd(static_cast<double>(value));
    }
    const auto nearest = static_cast<To>(value);
    return settings.mode == CastMode::rint
               ? nearest
               : round_to_float(static_cast<Exact<From>>(value), nearest, settings.mode);
  } else if constexpr (std::is_floating_point_v<From>) {
    return saturate_float<To>(round_to_whole(value, settings.mode));
  } else {
    return static_cast<To>(
        settings.saturate ? std::clamp<std::int64_t>(value, Limits::min(), Limits::max()) : value);
  }
}

// By memcpy, since in place the input and output are one memory of two types.
template <class From, class To>
HWY_INLINE void convert_all(const void* from, void* to, std::size_t count, SpanSettings settings) {
  for (std::size_t i = 0; i < count / kSpanBlock * kSpanBlock; ++i) {
    From value;
    std::memcpy(&value, static_cast<const From*>(from) + i, sizeof value);
    const To result = convert<To>(value_of(value), settings);
    std::memcpy(static_cast<To*>(to) + i, &result, sizeof result);
  }
}

// Within float32's normal range, rounding to odd only cuts the fraction and notes what was there.
// False if a value is outside it.
[[maybe_unused]] HWY_INLINE bool cut_to_odd(const double* from, float* to, std::size_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<double, 8> d;
  const hn::RebindToUnsigned<decltype(d)> as_bits;
  const hn::Rebind<float, decltype(d)> narrow;
  const auto cut = hn::Set(as_bits, (1 << 29) - 1);
  auto outside = hn::FirstN(d, 0);
  for (std::size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto v = hn::LoadU(d, from + i);
    const auto is_tiny =
        hn::AndNot(hn::Eq(v, hn::Zero(d)), hn::Lt(hn::Abs(v), hn::Set(d, 0x1p-126)));
    outside = hn::Or(outside, hn::Or(is_tiny, hn::Ge(hn::Abs(v), hn::Set(d, 0x1p128))));
    const auto bits = hn::BitCast(as_bits, v);
    const auto odd = hn::AndNot(cut, hn::Or(bits, hn::Add(hn::And(bits, cut), cut)));
    hn::StoreU(hn::DemoteTo(narrow, hn::BitCast(d, odd)), narrow, to + i);
  }
  return hn::AllFalse(d, outside);
}

template <class From, class To>
void run_span(const void* from, const void* /*b*/, void* to, std::size_t count,
              SpanSettings settings) {
  if constexpr (HWY_NATIVE_FMA != 0) {
    const auto is = [&](CastMode mode) { return settings.mode == mode && !settings.saturate; };
    if (is(CastMode::rint)) return convert_all<From, To>(from, to, count, {});
    if (std::is_same_v<From, double> && std::is_same_v<To, float> && is(CastMode::odd) &&
        cut_to_odd(static_cast<const double*>(from), static_cast<float*>(to), count))
      return;
    if (std::is_same_v<To, float> && is(CastMode::odd))
      return convert_all<From, To>(from, to, count, {.mode = CastMode::odd});
    if (std::is_floating_point_v<From> && std::is_integral_v<To> && is(CastMode::trunc))
      return convert_all<From, To>(from, to, count, {.mode = CastMode::trunc});
  }
  convert_all<From, To>(from, to, count, settings);
}

// `visit(T())` for the dtype's type, or null if C++ has none.
template <class Visit>
SpanFunction with_type(DType dtype, const Visit& visit) {
  if (dtype == DType::float64) return visit(double());
  if (dtype == DType::float32) return visit(float());
  if (dtype == DType::int64) return visit(std::int64_t());
  if (dtype == DType::int32) return visit(std::int32_t());
  if (dtype == DType::int16) return visit(std::int16_t());
  if (dtype == DType::int8) return visit(std::int8_t());
  if (dtype == DType::uint8) return visit(std::uint8_t());
  return dtype == DType::boolean ? visit(Flag()) : nullptr;
}

}  // namespace

SpanFunction plain_cast(DType from, DType to) {
  return with_type(from, [to]<class From>(From /*source*/) {
    return with_type(to,
                     []<class To>(To /*result*/) -> SpanFunction { return run_span<From, To>; });
  });
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(plain_cast);

SpanFunction find_plain_cast(const Target& target, DType from, DType to) {
  return NORMFUSE_FOR_TARGET(plain_cast, target)(from, to);
}

}  // namespace normfuse::cpu
#endif
