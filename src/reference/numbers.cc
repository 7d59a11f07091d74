#include "reference/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "reference/mappings.h"

namespace normfuse::reference {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

thread_local CastMode narrow_mode = CastMode::rint;

// For one in float64's normal range. The maths library's would take most of a check's time.
double power_of_2(int exponent) {
  return std::bit_cast<double>(std::uint64_t(exponent + 1023) << 52);
}

struct Layout {
  int exponent_bits;
  int fraction_bits;

  // Without Inf, the top exponent holds numbers too, and only its last fraction is NaN.
  bool has_infinity() const { return exponent_bits != 4; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  std::uint32_t top_exponent() const { return (1U << exponent_bits) - 1; }
  double largest() const {
    return has_infinity() ? std::ldexp(2 - std::ldexp(1, -fraction_bits), bias())
                          : std::ldexp(2 - std::ldexp(2, -fraction_bits), bias() + 1);
  }
  // Subnormals share the smallest normal exponent.
  int exponent_of(double value) const {
    return std::max(int(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7FF) - 1023, 1 - bias());
  }
};

Layout layout_of(DType dtype) {
  if (dtype == DType::float8_e4m3fn) return {4, 3};
  if (dtype == DType::float8_e5m2) return {5, 2};
  if (dtype == DType::float16) return {5, 10};
  return {8, dtype == DType::bfloat16 ? 7 : 23};
}

}  // namespace

double spacing(DType dtype, double value) {
  const Layout layout = layout_of(dtype);
  return power_of_2(layout.exponent_of(value) - layout.fraction_bits);
}

double least_normal(DType dtype) { return power_of_2(1 - layout_of(dtype).bias()); }

Misrounding::Misrounding(CastMode mode) { narrow_mode = mode; }
Misrounding::~Misrounding() { narrow_mode = CastMode::rint; }

double round_to_whole(double value) {
  if (narrow_mode == CastMode::trunc) return std::trunc(value);
  if (narrow_mode == CastMode::floor) return std::floor(value);
  return narrow_mode == CastMode::round ? std::round(value) : std::nearbyint(value);
}

double round_to(DType dtype, double value) {
  const Layout layout = layout_of(dtype);
  if (std::isnan(value) || value == 0) return value;
  const double step = std::isinf(value) ? 1 : spacing(dtype, value);
  const double rounded =
      (dtype == DType::float32 ? std::nearbyint(value / step) : round_to_whole(value / step)) *
      step;
  if (std::abs(rounded) < 256 || std::abs(rounded) <= layout.largest()) return rounded;
  return layout.has_infinity() ? std::copysign(kInfinity, value) : std::nan("");
}

double decode(DType dtype, std::uint32_t bits) {
  const Layout layout = layout_of(dtype);
  const std::uint32_t one = 1U << layout.fraction_bits;
  const std::uint32_t fraction = bits % one;
  const std::uint32_t exponent = bits / one & layout.top_exponent();
  const double sign = (bits / one >> layout.exponent_bits) != 0 ? -1 : 1;
  if (exponent == layout.top_exponent() && (layout.has_infinity() || fraction == one - 1))
    return fraction == 0 ? sign * kInfinity : std::nan("");
  const int power = std::max(static_cast<int>(exponent), 1) - layout.bias() - layout.fraction_bits;
  return sign * (exponent == 0 ? fraction : one + fraction) * power_of_2(power);
}

std::uint32_t encode(DType dtype, double value) {
  const Layout layout = layout_of(dtype);
  const std::uint32_t one = 1U << layout.fraction_bits;
  const std::uint32_t sign = std::signbit(value) ? one << layout.exponent_bits : 0;
  const double magnitude = std::abs(round_to(dtype, value));
  if (std::isnan(magnitude))
    return layout.top_exponent() * one + (layout.has_infinity() ? one / 2 : one - 1);
  if (std::isinf(magnitude)) return sign + layout.top_exponent() * one;
  if (magnitude == 0) return sign;
  const auto binades =
      static_cast<std::uint32_t>(layout.exponent_of(magnitude) + layout.bias() - 1);
  return sign + binades * one + static_cast<std::uint32_t>(magnitude / spacing(dtype, magnitude));
}

std::vector<std::int64_t> offsets_of(const TensorDesc& desc) {
  if (desc.dtype == DType::none) return {};
  std::vector<std::int64_t> offsets{0};
  for (std::size_t axis = desc.shape.size(); axis-- > 0;) {
    const auto inner = static_cast<std::int64_t>(offsets.size());
    const std::int64_t stride = desc.strides.empty() ? inner : desc.strides[axis];
    offsets.resize(inner * desc.shape[axis]);
    for (std::int64_t index = 1; index < desc.shape[axis]; ++index) {
      for (std::int64_t i = 0; i < inner; ++i) {
        offsets[index * inner + i] = offsets[i] + index * stride;
      }
    }
  }
  return offsets;
}

std::vector<double> read(const ConstTensorView& tensor) {
  const auto size = static_cast<std::int64_t>(size_of(tensor.desc.dtype));
  const std::vector<std::int64_t> offsets = offsets_of(tensor.desc);
  std::vector<double> values;
  values.reserve(offsets.size());
  for (const std::int64_t offset : offsets) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(tensor.data) + offset * size, size);
    values.push_back(static_cast<double>(exact_value(tensor.desc.dtype, bits)));
  }
  return values;
}

std::vector<std::int64_t> broadcast_indices(const Dims& own, const Dims& shape) {
  Dims strides = shape;
  std::int64_t dense = 1;
  for (std::size_t from_end = 1; from_end <= shape.size(); ++from_end) {
    const std::int64_t length = from_end <= own.size() ? own[own.size() - from_end] : 1;
    strides[shape.size() - from_end] = length == 1 ? 0 : dense;
    dense *= length;
  }
  return offsets_of({DType::float32, shape, strides});
}

std::vector<double> broadcast(const ConstTensorView& tensor, const Dims& shape) {
  const std::vector<double> values = read(tensor);
  std::vector<double> spread;
  for (const std::int64_t index : broadcast_indices(tensor.desc.shape, shape))
    spread.push_back(values[index]);
  return spread;
}

}  // namespace normfuse::reference
