#include "reference/mappings.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "reference/numbers.h"

namespace normfuse::reference {
namespace {

static_assert(std::numeric_limits<Exact>::digits >= 64);

struct FloatFacts {
  int digits;
  int most_exponent;
};

bool is_float(DType dtype) { return dtype < DType::int64 || dtype > DType::boolean; }

FloatFacts facts_of(DType dtype) {
  if (dtype == DType::float64) return {53, 1023};
  if (dtype == DType::float16) return {11, 15};
  if (dtype == DType::float8_e5m2) return {3, 15};
  return {dtype == DType::float32 ? 24 : 8, 127};
}

// Of the two whole numbers around a magnitude, whether the mode takes the larger.
bool goes_outward(Exact magnitude, bool is_negative, CastMode mode) {
  const Exact inner = std::floor(magnitude);
  const Exact rest = magnitude - inner;
  const bool inner_is_odd = std::floor(inner / 2) * 2 != inner;
  if (rest == 0 || mode == CastMode::trunc) return false;
  if (mode == CastMode::floor) return is_negative;
  if (mode == CastMode::ceil) return !is_negative;
  if (mode == CastMode::odd) return !inner_is_odd;
  return rest > 0.5L || (rest == 0.5L && (mode == CastMode::round || inner_is_odd));
}

Exact to_whole(Exact value, CastMode mode) {
  const Exact magnitude = std::abs(value);
  return std::copysign(std::floor(magnitude) + (goes_outward(magnitude, value < 0, mode) ? 1 : 0),
                       value);
}

Exact to_float(Exact value, DType to, const CastOptions& options) {
  if (to == DType::float8_e4m3fn) {
    // What float64 loses of an int64 is far beyond its range.
    const auto number = static_cast<double>(value);
    const bool is_clamped = options.saturate && std::isfinite(number);
    return round_to(to, is_clamped ? std::clamp(number, -448.0, 448.0) : number);
  }
  if (!std::isfinite(value) || value == 0) return value;
  const auto [digits, most_exponent] = facts_of(to);
  const Exact step = std::ldexp(1.0L, std::max(std::ilogb(value), 1 - most_exponent) - digits + 1);
  const Exact rounded = to_whole(value / step, options.mode) * step;
  const Exact largest = std::ldexp(2 - std::ldexp(1.0L, 1 - digits), most_exponent);
  if (std::abs(rounded) <= largest) return rounded;
  // Infinity counts as the even neighbour of the largest value, and as the nearer one.
  const bool is_infinite = !options.saturate && goes_outward(1.75L, value < 0, options.mode);
  return std::copysign(is_infinite ? std::numeric_limits<Exact>::infinity() : largest, value);
}

Exact to_integer(Exact value, DType from, DType to, const CastOptions& options) {
  if (std::isnan(value)) return 0;
  const Exact range = std::ldexp(1.0L, 8 * static_cast<int>(size_of(to)));
  const Exact least = to == DType::uint8 ? 0 : -range / 2;
  if (is_float(from) || options.saturate) {
    return std::clamp(std::isinf(value) ? value : to_whole(value, options.mode), least,
                      least + (range - 1)) +
           0;
  }
  const Exact rest = std::fmod(value, range) + 0;
  return rest < least ? rest + range : rest > least + (range - 1) ? rest - range : rest;
}

struct Image {
  explicit Image(const TensorDesc& desc) : format(desc.format), shape(desc.shape) {}

  std::int64_t pixels() const {
    return format == Format::nhwc ? shape[1] * shape[2] : shape[2] * shape[3];
  }

  std::int64_t channels() const {
    if (format == Format::nc1hwc0) return shape[1] * shape[4];
    return format == Format::nhwc ? shape[3] : shape[1];
  }

  std::int64_t index_of(std::int64_t n, std::int64_t c, std::int64_t pixel) const {
    if (format == Format::nhwc) return (n * pixels() + pixel) * channels() + c;
    const std::int64_t c0 = format == Format::nc1hwc0 ? shape[4] : 1;
    return ((n * shape[1] + c / c0) * pixels() + pixel) * c0 + c % c0;
  }

  Format format;
  Dims shape;
};

}  // namespace

Exact exact_value(DType dtype, std::uint64_t bits) {
  if (dtype == DType::float64) return std::bit_cast<double>(bits);
  if (is_float(dtype)) return decode(dtype, static_cast<std::uint32_t>(bits));
  if (dtype == DType::boolean) return bits != 0 ? 1 : 0;
  const int width = 8 * static_cast<int>(size_of(dtype));
  const bool is_negative =
      dtype != DType::uint8 && static_cast<Exact>(bits) >= std::ldexp(1.0L, width - 1);
  return static_cast<Exact>(bits) - (is_negative ? std::ldexp(1.0L, width) : 0);
}

std::vector<Exact> read_exactly(const ConstTensorView& tensor) {
  const auto size = static_cast<std::int64_t>(size_of(tensor.desc.dtype));
  const std::vector<std::int64_t> offsets = offsets_of(tensor.desc);
  std::vector<Exact> values;
  values.reserve(offsets.size());
  for (const std::int64_t offset : offsets) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(tensor.data) + offset * size, size);
    values.push_back(exact_value(tensor.desc.dtype, bits));
  }
  return values;
}

Exact cast(Exact value, DType from, DType to, const CastOptions& options) {
  if (to == DType::boolean) return value != 0 ? 1 : 0;
  return is_float(to) ? to_float(value, to, options) : to_integer(value, from, to, options);
}

Expected arithmetic(const ConstTensorView& x1, const ConstTensorView& x2, const TensorDesc& result,
                    bool multiplies, float alpha) {
  const std::vector<double> a = broadcast(x1, result.shape);
  const std::vector<double> b = broadcast(x2, result.shape);
  Expected expected;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double in_float32 =
        multiplies ? round_to(DType::float32, a[i] * b[i])
                   : std::fma(alpha, static_cast<float>(b[i]), static_cast<float>(a[i]));
    expected.add(round_to(result.dtype, in_float32), 0);
  }
  return expected;
}

Expected interleave_rope(const ConstTensorView& x, const ConstTensorView& cos,
                         const ConstTensorView& sin) {
  const std::vector<double> values = read(x);
  const std::vector<double> cosines = broadcast(cos, x.desc.shape);
  const std::vector<double> sines = broadcast(sin, x.desc.shape);
  const auto width = static_cast<std::size_t>(x.desc.shape[3]);
  Expected expected;
  for (std::size_t at = 0; at < values.size(); ++at) {
    const bool is_second = at % width >= width / 2;
    const double* pair =
        &values[at / width * width + 2 * (at % width - (is_second ? width / 2 : 0))];
    const double own = pair[is_second ? 1 : 0] * cosines[at];
    const double other = (is_second ? pair[0] : -pair[1]) * sines[at];
    expected.add_from_terms(x.desc.dtype, own + other, std::abs(own) + std::abs(other));
  }
  return expected;
}

std::vector<std::int64_t> trans_data(const TensorDesc& from, const TensorDesc& to,
                                     std::int64_t channels) {
  const Image source(from);
  const Image result(to);
  std::vector<std::int64_t> indices(to.shape[0] * result.channels() * result.pixels(), -1);
  for (std::int64_t n = 0; n < to.shape[0]; ++n) {
    for (std::int64_t c = 0; c < channels; ++c) {
      for (std::int64_t pixel = 0; pixel < result.pixels(); ++pixel) {
        indices[result.index_of(n, c, pixel)] = source.index_of(n, c, pixel);
      }
    }
  }
  return indices;
}

}  // namespace normfuse::reference
