// The rarer casts, as plain loops among the types that C++ has.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "cpu/elementwise/span.h"

namespace normfuse::cpu {
namespace {

// A bool as it lies in a user's memory, where any byte but 0 is true.
struct Flag {
  std::uint8_t byte;
};

template <class T>
auto value_of(T element) {
  if constexpr (std::is_same_v<T, Flag>) {
    return static_cast<std::uint8_t>(element.byte != 0);
  } else {
    return element;
  }
}

// Holds a value and both of its neighbours. Not long double, whose unit on x86 has a rounding mode
// and traps of its own.
__extension__ using WideInteger = __int128;
template <class From>
using Exact = std::conditional_t<std::is_integral_v<From>, WideInteger, double>;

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

double round_to_whole(double value, CastMode mode) {
  if (mode == CastMode::trunc) return value;  // The conversion does that.
  if (mode == CastMode::floor) return std::floor(value);
  if (mode == CastMode::ceil) return std::ceil(value);
  return mode == CastMode::round ? std::round(value) : std::rint(value);
}

template <class To>
To saturate_float(double value) {
  using Limits = std::numeric_limits<To>;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  return std::isnan(value) ? 0 : static_cast<To>(value);
}

template <class To, class From>
To convert(From value, SpanSettings settings) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<To, Flag>) {
    return {value != 0};
  } else if constexpr (std::is_floating_point_v<To>) {
    if constexpr (std::numeric_limits<From>::digits <= Limits::digits)
      return static_cast<To>(value);
    if constexpr (std::is_same_v<From, double>) {
      if (settings.saturate && std::isfinite(value))
        value = std::clamp<From>(value, Limits::lowest(), Limits::max());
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

// Through a block on the stack, since in place the input and output are one memory of two types.
template <class From, class To>
void run_span(const void* from, const void* /*b*/, void* to, std::size_t count,
              SpanSettings settings) {
  std::array<From, kSpanBlock> block;
  for (std::size_t first = 0; first < count; first += kSpanBlock) {
    std::memcpy(block.data(), static_cast<const From*>(from) + first, sizeof block);
    To* results = static_cast<To*>(to) + first;
    for (std::size_t i = 0; i < kSpanBlock; ++i)
      results[i] = convert<To>(value_of(block[i]), settings);
  }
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

SpanFunction find_plain_cast(DType from, DType to) {
  return with_type(from, [to]<class From>(From /*source*/) {
    return with_type(to,
                     []<class To>(To /*result*/) -> SpanFunction { return run_span<From, To>; });
  });
}

}  // namespace normfuse::cpu
