#include "reference/gates.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference/numbers.h"

namespace normfuse::reference {
namespace {

constexpr double kFloat32Bound = 0x1p-20;

// A right value, and how far from it a kernel's may be. A gate's chain of roundings is so long that
// no fixed number of ulps is both true and tight, so the bound is carried along.
struct Bounded {
  double value;
  double error = 0;
};

Bounded times(Bounded a, Bounded b) {
  const double error = std::abs(a.value) * b.error + (std::abs(b.value) + b.error) * a.error;
  return {a.value * b.value, std::isnan(error) ? 0 : error};
}

Bounded in_float32(Bounded a) {
  const double error = std::max(kFloat32Bound * std::abs(a.value), 0x1p-149);
  return {std::isinf(round_to(DType::float32, a.value)) ? a.value * HUGE_VAL : a.value,
          a.error + error};
}

// The error vanishes, unless it reaches past a tie.
Bounded rounded(DType dtype, Bounded a) {
  if (dtype == DType::float32) return a;
  const double value = round_to(dtype, a.value);
  if (!std::isfinite(value)) return {value};
  return {value, std::max(round_to(dtype, a.value + a.error) - value,
                          value - round_to(dtype, a.value - a.error))};
}

Bounded activated(Activation activation, double gate) {
  const bool is_gelu = activation == Activation::gelu || activation == Activation::gelu_tanh;
  const double tanh_argument =
      std::sqrt(2 / std::numbers::pi) * (gate + 0.044715 * gate * gate * gate);
  const double share = activation == Activation::gelu ? std::erfc(-gate / std::numbers::sqrt2) / 2
                       : is_gelu                      ? 1 / (1 + std::exp(-2 * tanh_argument))
                                                      : 1 / (1 + std::exp(-gate));
  if (gate == -HUGE_VAL) return {activation == Activation::sigmoid ? 0.0 : -0.0};
  const double value = activation == Activation::sigmoid ? share : gate * share;
  if (!std::isfinite(value)) return {value};
  const double error = kFloat32Bound * std::abs(is_gelu ? gate : value);
  return {value, std::abs(value) < 0x1p-100 ? error + 0x1p-100 : error};
}

// One for each element of `shape`.
std::vector<double> broadcast_weights(const ConstTensorView& gamma, const Dims& shape) {
  std::size_t count = 1;
  for (const std::int64_t length : shape) count *= length;
  std::vector<double> all(count, 1);
  if (gamma.desc.dtype == DType::none) return all;
  const std::vector<double> own = read(gamma);
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t rest = i;
    std::size_t index = 0;
    std::size_t step = 1;
    for (std::size_t back = 1; back <= gamma.desc.shape.size(); ++back) {
      const std::size_t length = shape[shape.size() - back];
      const std::size_t own_length = gamma.desc.shape[gamma.desc.shape.size() - back];
      index += rest % length % own_length * step;
      rest /= length;
      step *= own_length;
    }
    all[i] = own[index];
  }
  return all;
}

Bounded reciprocal_root(const std::vector<Bounded>& row, double epsilon) {
  double squares = 0;
  double errors = 0;
  for (const Bounded v : row) {
    squares += v.value * v.value;
    errors += v.error * v.error;
  }
  const double radicand = squares / double(row.size()) + round_to(DType::float32, epsilon);
  const double rstd = 1 / std::sqrt(radicand);
  const double error = rstd * std::sqrt(errors / double(row.size()) / radicand);
  return {rstd, std::isfinite(error) ? error : 0};
}

void add_result(Expected& y, DType dtype, Bounded result) {
  if (dtype == DType::float32) {
    y.add_float32(result.value);
  } else {
    y.add_rounded(dtype, result.value, 1);
  }
  if (std::isfinite(y.values.back())) y.loosen_last(result.error);
}

}  // namespace

std::vector<Expected> gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                                     const ConstTensorView& gamma, const Settings& settings) {
  const DType dtype = x.desc.dtype;
  const Dims& shape = x.desc.shape;
  const std::size_t axes = settings.is_axes_given || gamma.desc.dtype == DType::none
                               ? settings.axes
                               : gamma.desc.shape.size();
  std::size_t cols = 1;
  for (std::size_t back = 1; back <= axes; ++back) cols *= shape[shape.size() - back];
  const std::vector<double> values = read(x);
  const std::vector<double> gates = read(gate);
  const std::vector<double> weights = broadcast_weights(gamma, shape);
  const bool is_after = settings.order == GateOrder::after;

  std::vector<Expected> out(2);
  const DType y_dtype = settings.dtype.value_or(dtype);
  out[0].is_nearly_always_equal =
      y_dtype != DType::float32 &&
      (settings.activation == Activation::silu || settings.activation == Activation::sigmoid);
  std::vector<Bounded> row(cols);
  for (std::size_t first = 0; first < values.size(); first += cols) {
    const auto act = [&](std::size_t i) {
      return activated(settings.activation, gates[first + i]);
    };
    for (std::size_t i = 0; i < cols; ++i) {
      const Bounded value{values[first + i]};
      row[i] = is_after ? value : in_float32(times(value, act(i)));
    }
    const Bounded rstd = reciprocal_root(row, settings.epsilon);
    add_result(out[1], DType::float32, rstd);
    for (std::size_t i = 0; i < cols; ++i) {
      Bounded n = std::isinf(row[i].value) && rstd.value == 0 ? Bounded{row[i].value}
                                                              : in_float32(times(row[i], rstd));
      if (settings.rounding == Rounding::llama) n = rounded(dtype, n);
      n = times(n, {weights[first + i]});
      if (is_after && settings.rounding != Rounding::once) n = rounded(dtype, in_float32(n));
      add_result(out[0], y_dtype, is_after ? times(n, act(i)) : n);
    }
  }
  return out;
}

}  // namespace normfuse::reference
