#include "reference/gates.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "reference/bounded.h"
#include "reference/weights.h"

namespace normfuse::reference {
namespace {

bool is_gelu(Activation activation) {
  return activation == Activation::gelu || activation == Activation::gelu_tanh;
}

Bounded activated(Activation activation, double gate) {
  const double tanh_argument =
      std::sqrt(2 / std::numbers::pi) * (gate + 0.044715 * gate * gate * gate);
  const double share = activation == Activation::gelu ? std::erfc(-gate / std::numbers::sqrt2) / 2
                       : is_gelu(activation)          ? 1 / (1 + std::exp(-2 * tanh_argument))
                                                      : 1 / (1 + std::exp(-gate));
  if (gate == -HUGE_VAL) return {activation == Activation::sigmoid ? 0.0 : -0.0};
  const double value = activation == Activation::sigmoid ? share : gate * share;
  if (!std::isfinite(value)) return {value};
  const double error = kFloat32Bound * std::abs(is_gelu(activation) ? gate : value);
  return {value, std::abs(value) < 0x1p-100 ? error + 0x1p-100 : error};
}

// A factor of a gradient, and a magnitude of which it may be off by 2^-20.
struct Sized {
  double value;
  double size;
};

Sized sized_activation(Activation activation, double gate) {
  const Bounded found = activated(activation, gate);
  return {found.value, std::abs(found.value) + found.error / kFloat32Bound};
}

Sized slope_of(Activation activation, double gate) {
  // Every slope has long settled there.
  const double g = std::clamp(gate, -200.0, 200.0);
  if (activation == Activation::gelu) {
    const double density = std::exp(-g * g / 2) / std::sqrt(2 * std::numbers::pi);
    return {std::erfc(-g / std::numbers::sqrt2) / 2 + g * density, 2};
  }
  if (activation == Activation::gelu_tanh) {
    const double scale = std::sqrt(2 / std::numbers::pi);
    const double t = std::tanh(scale * (g + 0.044715 * g * g * g));
    return {(1 + t) / 2 + g / 2 * (1 - t * t) * scale * (1 + 3 * 0.044715 * g * g), 2};
  }
  const double share = 1 / (1 + std::exp(-g));
  const double bell = share / (1 + std::exp(g));
  constexpr double kLeastSize = 0x1p-80;
  if (activation == Activation::sigmoid) return {bell, 2 * bell + kLeastSize};
  return {share + g * bell, 2 * (share + std::abs(g) * bell) + kLeastSize};
}

}  // namespace

std::vector<Expected> gated_rms_norm(const ConstTensorView& x, const ConstTensorView& gate,
                                     const ConstTensorView& gamma, const Settings& settings) {
  const DType dtype = x.desc.dtype;
  const Weights weights(gamma, x.desc.shape, row_axes(gamma, {}, settings), 1);
  const std::size_t cols = weights.cols;
  const std::vector<double> values = read(x);
  const std::vector<double> gates = read(gate);
  const bool is_after = settings.order == GateOrder::after;

  std::vector<Expected> out(2);
  const DType y_dtype = settings.dtype.value_or(dtype);
  out[0].is_nearly_always_equal = y_dtype != DType::float32 && !is_gelu(settings.activation);
  std::vector<Bounded> row(cols);
  for (std::size_t first = 0; first < values.size(); first += cols) {
    const auto act = [&](std::size_t i) {
      return activated(settings.activation, gates[first + i]);
    };
    for (std::size_t i = 0; i < cols; ++i) {
      const Bounded value{values[first + i]};
      row[i] = is_after ? value : in_float32(times(value, act(i)));
    }
    const Bounded rstd =
        statistic_of(row, first / cols, false, settings.epsilon, settings.variation).rstd;
    add_result(out[1], DType::float32, rstd);
    for (std::size_t i = 0; i < cols; ++i) {
      Bounded n = weighed(row[i], rstd, weights[first + i], dtype, settings.rounding);
      if (is_after && settings.rounding != Rounding::once) n = rounded(dtype, in_float32(n));
      add_result(out[0], y_dtype, is_after ? times(n, act(i)) : n);
    }
  }
  return out;
}

std::vector<Expected> gated_rms_norm_grad(const ConstTensorView& dy_in, const ConstTensorView& x_in,
                                          const ConstTensorView& gate_in,
                                          const ConstTensorView& rstd_in,
                                          const ConstTensorView& gamma, const Settings& settings) {
  const Weights weights(gamma, x_in.desc.shape, row_axes(gamma, {}, settings), 1);
  const std::size_t cols = weights.cols;
  const std::vector<double> dy = read(dy_in);
  const std::vector<double> x = read(x_in);
  const std::vector<double> gate = read(gate_in);
  const std::vector<double> rstds = read(rstd_in);
  std::vector<Expected> out(3);
  std::vector<Total> dgamma(weights.values.size());
  for (std::size_t first = 0; first < x.size(); first += cols) {
    const double rstd = rstds[first / cols];
    Total mean;
    for (std::size_t i = first; i < first + cols; ++i) {
      const Sized act = sized_activation(settings.activation, gate[i]);
      const double ungated = dy[i] * x[i] * rstd;
      dgamma[weights.index(i)].add(ungated * act.value, std::abs(ungated) * act.size);
      const double share = ungated * weights[i] / settings.variation.divisor_for(cols);
      mean.add(share * act.value, std::abs(share) * act.size);
    }
    if (!std::isfinite(mean.value)) mean.value = std::nan("");
    for (std::size_t i = first; i < first + cols; ++i) {
      const Sized act = sized_activation(settings.activation, gate[i]);
      const Sized slope = slope_of(settings.activation, gate[i]);
      const double g = dy[i] * weights[i];
      const double h = x[i] * rstd;
      const bool is_after = settings.order == GateOrder::after;
      // The gradient of what the gate multiplies by, over h.
      const Sized pull =
          is_after ? Sized{g, std::abs(g)}
                   : Sized{g - h * act.value * mean.value,
                           std::abs(g) + std::abs(h) * act.size * mean.weight(settings.variation)};
      const Sized dh =
          is_after ? Sized{g * act.value - h * mean.value,
                           std::abs(g) * act.size + std::abs(h) * mean.weight(settings.variation)}
                   : Sized{pull.value * act.value, pull.size * act.size};
      out[0].add_from_terms(x_in.desc.dtype, dh.value * rstd, dh.size * std::abs(rstd));
      out[1].add_from_terms(gate_in.desc.dtype, pull.value * h * slope.value,
                            pull.size * std::abs(h) * slope.size);
    }
  }
  out[2] = expect_totals(dgamma, settings.variation);
  return out;
}

Expected gated_activation(const ConstTensorView& gate, const ConstTensorView& up,
                          const Settings& settings) {
  const DType dtype = settings.dtype.value_or(gate.desc.dtype);
  const std::vector<double> gates = read(gate);
  const std::vector<double> ups = read(up);
  Expected y;
  y.is_nearly_always_equal = dtype != DType::float32 && !is_gelu(settings.activation);
  for (std::size_t i = 0; i < gates.size(); ++i) {
    const Bounded act = activated(settings.activation, gates[i]);
    add_result(y, dtype,
               times(settings.rounding == Rounding::once ? act : rounded(dtype, act), {ups[i]}));
  }
  return y;
}

std::vector<Expected> gated_activation_grad(const ConstTensorView& dy_in,
                                            const ConstTensorView& gate, const ConstTensorView& up,
                                            const Settings& settings) {
  const std::vector<double> dy = read(dy_in);
  const std::vector<double> gates = read(gate);
  const std::vector<double> ups = read(up);
  std::vector<Expected> out(2);
  const auto add = [&](Expected& to, double factor, Sized other) {
    to.add_from_terms(gate.desc.dtype, factor * other.value, std::abs(factor) * other.size);
  };
  for (std::size_t i = 0; i < gates.size(); ++i) {
    add(out[0], dy[i] * ups[i], slope_of(settings.activation, gates[i]));
    add(out[1], dy[i], sized_activation(settings.activation, gates[i]));
  }
  return out;
}

}  // namespace normfuse::reference
