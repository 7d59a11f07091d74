// Casts from the three float types to each other and to integers of up to 32 bits, and between
// them and fp8. Also from int32 to the 16-bit floats.
#include <limits>

#include "cpu/elementwise/span.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise/vector_casts.cc"
#include <hwy/foreach_target.h>

#include "cpu/elementwise/cast_rounding-inl.h"
#include "cpu/elementwise/span_loop-inl.h"
#include "cpu/lanes/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

constexpr bool kOverflowGivesLowest = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;

// To nearest or toward zero. What is too low gives the lowest.
template <bool kTruncates>
HWY_INLINE VI to_int32(VF v) {
  // Highway would add three operations to mend overflow.
#if HWY_TARGET == HWY_AVX3
  return VI{kTruncates ? _mm512_maskz_cvttps_epi32(0xFFFF, v.raw)
                       : _mm512_maskz_cvtps_epi32(0xFFFF, v.raw)};
#elif HWY_TARGET == HWY_AVX2
  return VI{kTruncates ? _mm256_cvttps_epi32(v.raw) : _mm256_cvtps_epi32(v.raw)};
#else
  v = hn::Max(v, splat_float(-0x1p31F));
  // The adder rounds, since Highway's one-lane rounding is wrong just below a half.
  const VF shift = hn::CopySignToAbs(splat_float(0x1p23F), v);
  const auto is_small = hn::Lt(hn::Abs(v), splat_float(0x1p23F));
  return hn::ConvertTo(
      DI(), kTruncates ? v : hn::IfThenElse(is_small, hn::Sub(hn::Add(v, shift), shift), v));
#endif
}

// Narrower types saturate at the low end when they are stored.
template <class To, CastMode kMode>
HWY_INLINE VI to_integer(VF v) {
  constexpr bool kTruncates = kMode != CastMode::rint;
  v = hn::IfThenElseZero(hn::Eq(v, v), v);
  v = round_for_integer<kMode>(v);
  if constexpr (sizeof(To) < 4) {
    return to_int32<kTruncates>(hn::Min(v, splat_float(std::numeric_limits<To>::max())));
  } else {
    // What is too high becomes the lowest, whose complement is the highest.
    const auto overflows = hn::Ge(v, splat_float(0x1p31F));
    if (!kOverflowGivesLowest) v = hn::IfThenElse(overflows, splat_float(-0x1p31F), v);
    return hn::Xor(to_int32<kTruncates>(v), hn::VecFromMask(DI(), hn::RebindMask(DI(), overflows)));
  }
}

template <class To>
HWY_INLINE void store_integers(VI a, VI b, To* to) {
  const hn::Rebind<To, DI> d;
  if constexpr (sizeof(To) == 4) {
    hn::StoreU(a, d, to);
    hn::StoreU(b, d, to + lanes());
  } else if constexpr (std::is_same_v<To, std::int8_t>) {
    bytes::store(Whole(), a, b, to);
  } else {
    hn::StoreU(hn::DemoteTo(d, a), d, to);
    hn::StoreU(hn::DemoteTo(d, b), d, to + lanes());
  }
}

template <class T>
constexpr bool kIsFloat8 = is_float8(kDTypeOf<T>);

// As integers, so that a NaN is the largest magnitude on every CPU.
template <class To>
HWY_INLINE VI round_to_float8(VF v) {
  const VF last = splat_float(bytes::kLastCode<To>);
  // In e5m2 it is Inf, and in e4m3fn NaN.
  const VF overflow = bytes::kIsE4M3<To> ? last : splat_float(0x1p16F);
  const VI bounded = hn::Min(hn::BitCast(DI(), hn::Abs(v)), hn::BitCast(DI(), overflow));
  return bytes::to_float8<To>(hn::IfThenElse(hn::Eq(v, v), hn::BitCast(DF(), bounded), last), v);
}

// One that float32 cannot hold is rounded to odd at 256, which leaves a 16-bit float enough to
// round from.
HWY_INLINE VF load_for_16_bits(const std::int32_t* from) {
  const VI v = hn::LoadU(DI(), from);
  const VI low = hn::Set(DI(), 0xFF);
  const VI odd = hn::AndNot(low, hn::Or(v, hn::Add(hn::And(v, low), low)));
  return hn::ConvertTo(DF(), hn::IfThenElse(hn::Gt(hn::Abs(v), hn::Set(DI(), 1 << 24)), odd, v));
}

template <class From, class To, CastMode kMode>
struct Step {
  HWY_INLINE void operator()(std::size_t i) const {
    VF a, b;
    if constexpr (kIsFloat8<From>) {
      a = bytes::load(from + i);
      b = bytes::load(from + i + lanes());
    } else if constexpr (std::is_integral_v<From>) {
      a = load_for_16_bits(from + i);
      b = load_for_16_bits(from + i + lanes());
    } else {
      Steps<float>::load(Whole(), from + i, a, b);
    }
    if constexpr (kIsFloat8<To>) {
      bytes::store(Whole(), round_to_float8<To>(limited(a, bytes::kLargest<To>)),
                   round_to_float8<To>(limited(b, bytes::kLargest<To>)), to + i);
    } else if constexpr (std::is_integral_v<To>) {
      store_integers(to_integer<To, kMode>(a), to_integer<To, kMode>(b), to + i);
    } else if constexpr (std::is_same_v<To, Float16>) {
      store_as_float16<kMode>(limited(a, kLargestFloat16), limited(b, kLargestFloat16), to + i);
    } else if constexpr (std::is_same_v<To, BFloat16>) {
      bf16::store_upper_halves(Whole(), to_bfloat16(a), to_bfloat16(b), to + i);
    } else {
      Steps<float>::store(Whole(), a, b, to + i);
    }
  }

  HWY_INLINE VF limited(VF v, float largest) const {
    return saturate ? clamp_finite(v, -largest, largest) : v;
  }

  HWY_INLINE VU to_bfloat16(VF v) const {
    if constexpr (std::is_same_v<From, float>) v = limited(v, 0x1.fep127F);
    return round_to_bfloat16<kMode>(std::is_integral_v<From> ? v : Steps<BFloat16>::clean_nan(v));
  }

  const From* from;
  To* to;
  bool saturate;
};

template <class From, class To, CastMode kMode>
void run_span(const void* from, const void* /*b*/, void* to, std::size_t count,
              SpanSettings settings) {
  const Step<From, To, kMode> step{static_cast<const From*>(from), static_cast<To*>(to),
                                   settings.saturate};
  for_each_step(count, step, step.from);
}

template <class From, class To>
SpanFunction in_mode(CastMode mode) {
  if constexpr (std::is_same_v<From, To>) {
    return nullptr;
  } else if constexpr (std::is_same_v<To, float> || kIsFloat8<From> || kIsFloat8<To>) {
    return run_span<From, To, CastMode::rint>;
  } else {
    if (mode == CastMode::floor) return run_span<From, To, CastMode::floor>;
    if (mode == CastMode::ceil) return run_span<From, To, CastMode::ceil>;
    if (mode == CastMode::round) return run_span<From, To, CastMode::round>;
    if (mode == CastMode::trunc) return run_span<From, To, CastMode::trunc>;
    if constexpr (!std::is_integral_v<To>) {
      if (mode == CastMode::odd) return run_span<From, To, CastMode::odd>;
    }
    return run_span<From, To, CastMode::rint>;
  }
}

template <class From>
SpanFunction from_type(DType to, CastMode mode) {
  if (is_float_type(to)) return NORMFUSE_FOR_DTYPE(in_mode, to, From)(mode);
  if (to == DType::int32) return in_mode<From, std::int32_t>(mode);
  if (to == DType::int8) return in_mode<From, std::int8_t>(mode);
  if (to == DType::float8_e4m3fn) return in_mode<From, Float8E4M3FN>(mode);
  if (to == DType::float8_e5m2) return in_mode<From, Float8E5M2>(mode);
  // The rarer ones are reached through float32.
  if constexpr (std::is_same_v<From, float>) {
    if (to == DType::int16) return in_mode<From, std::int16_t>(mode);
    if (to == DType::uint8) return in_mode<From, std::uint8_t>(mode);
  }
  return nullptr;
}

template <std::size_t kSize>
void copy_span(const void* from, const void* /*b*/, void* to, std::size_t count,
               SpanSettings /*settings*/) {
  const hn::CappedTag<std::uint8_t, 64> d;
  const auto* source = static_cast<const std::uint8_t*>(from);
  for (std::size_t line = 0; line < count * kSize; line += 64) {
    prefetch_ahead<64>(source + line);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 64; i += hn::Lanes(d)) {
      hn::StoreU(hn::LoadU(d, source + line + i), d, static_cast<std::uint8_t*>(to) + line + i);
    }
  }
}

}  // namespace

SpanFunction vector_cast(DType from, DType to, CastMode mode) {
  if (from == to) {
    const std::size_t size = size_of(from);
    return size == 1   ? copy_span<1>
           : size == 2 ? copy_span<2>
           : size == 4 ? copy_span<4>
                       : copy_span<8>;
  }
  if (from == DType::float8_e4m3fn && is_float_type(to))
    return NORMFUSE_FOR_DTYPE(in_mode, to, Float8E4M3FN)(mode);
  if (from == DType::float8_e5m2 && is_float_type(to))
    return NORMFUSE_FOR_DTYPE(in_mode, to, Float8E5M2)(mode);
  if (from == DType::int32 && to == DType::float16) return in_mode<std::int32_t, Float16>(mode);
  if (from == DType::int32 && to == DType::bfloat16) return in_mode<std::int32_t, BFloat16>(mode);
  return is_float_type(from) ? NORMFUSE_FOR_DTYPE(from_type, from)(to, mode) : nullptr;
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {

HWY_EXPORT(vector_cast);

SpanFunction find_vector_cast(const Target& target, DType from, DType to, CastMode mode) {
  return NORMFUSE_FOR_TARGET(vector_cast, target)(from, to, mode);
}

SpanChain find_cast(const Target& target, DType from, DType to, CastMode mode, bool saturate) {
  const auto step = [&](DType source, DType result, SpanSettings settings) {
    const SpanFunction vector = find_vector_cast(target, source, result, settings.mode);
    return SpanStep{vector != nullptr ? vector : find_plain_cast(target, source, result), settings};
  };
  const SpanSettings asked{.mode = mode == CastMode::none ? CastMode::rint : mode,
                           .saturate = saturate};
  if (const SpanStep direct = step(from, to, asked); direct.function != nullptr) return {direct};
  // Rounding to odd keeps all that a later, shorter rounding needs to come out as the only one.
  return {step(from, DType::float32, {.mode = CastMode::odd}), step(DType::float32, to, asked)};
}

}  // namespace normfuse::cpu
#endif
