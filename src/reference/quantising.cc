#include "reference/quantising.h"

#include <algorithm>
#include <cmath>

#include "reference/bounded.h"

namespace normfuse::reference {
namespace {

double in_single(double value) { return round_to(DType::float32, value); }

double largest_code(DType dtype) {
  return dtype == DType::int8 ? 127 : dtype == DType::float8_e4m3fn ? 448 : 57344;
}

double code_of(DType dtype, double quotient) {
  const double most = largest_code(dtype);
  if (dtype != DType::int8) return round_to(dtype, std::clamp(quotient, -most, most));
  return std::isnan(quotient) ? 0 : std::nearbyint(std::clamp(quotient, -128.0, most)) + 0;
}

// A right value, and the two ends of what a kernel's may be.
struct Spread {
  template <class Function>
  Spread map(const Function& function) const {
    return {function(value), function(one_end), function(other_end)};
  }

  double value;
  double one_end = value;
  double other_end = value;
};

Spread scale_of(std::span<const Spread> group, DType dtype) {
  Spread largest{0};
  for (const auto& [value, a, b] : group) {
    if (!std::isfinite(value)) return {std::nan("")};
    largest = {std::max(largest.value, std::abs(value)),
               std::max(largest.one_end, a * b <= 0 ? 0 : std::min(std::abs(a), std::abs(b))),
               std::max({largest.other_end, std::abs(a), std::abs(b)})};
  }
  return largest.map(
      [&](double most) { return std::max(in_single(most / largest_code(dtype)), 0x1p-126); });
}

void add_code(Expected& q, DType dtype, const Spread& v, const Spread& scale, double zero_point) {
  const auto code = [&](double value, double divisor) {
    return code_of(dtype, in_single(in_single(value / divisor) + zero_point));
  };
  const double right = code(v.value, scale.value);
  const auto is_less = [](double a, double b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  };
  const auto [least, most] =
      std::minmax({right, code(v.one_end, scale.one_end), code(v.one_end, scale.other_end),
                   code(v.other_end, scale.one_end), code(v.other_end, scale.other_end)},
                  is_less);
  q.add_between(right, least, most);
}

std::vector<double> spread_or(const ConstTensorView& tensor, const Dims& shape, double absent) {
  return tensor.desc.dtype == DType::none ? std::vector{absent} : broadcast(tensor, shape);
}

// An RMS norm's float32 result, plus beta, rounded.
Expected shifted(const Expected& weighed, const std::vector<double>& beta, DType dtype) {
  Expected y;
  y.is_nearly_always_equal = dtype != DType::float32;
  for (std::size_t i = 0; i < beta.size(); ++i)
    add_result(y, dtype, {weighed.values[i] + beta[i], weighed.tolerances[i]});
  return y;
}

}  // namespace

std::vector<Expected> quantise(const Expected& values, const Dims& shape,
                               const Calibration& calibration, const Settings& settings) {
  const std::vector<double> smooth = spread_or(calibration.smooth, shape, 1);
  const std::vector<double> fixed = spread_or(calibration.fixed_scale, shape, 1);
  const std::vector<double> zero_points = spread_or(calibration.zero_point, shape, -0.0);
  const std::size_t cols = settings.group != 0 ? settings.group : shape[shape.size() - 1];
  std::vector<Expected> out(2);
  Expected& q = out[0];
  std::vector<Spread> group(values.values.empty() ? 0 : cols);
  for (std::size_t first = 0; first < values.values.size(); first += cols) {
    for (std::size_t i = first; i < first + cols; ++i) {
      const double value = values.values[i];
      const double error = values.tolerances[i];
      const Spread y = error > 0 ? Spread{value, value - error, value + error} : Spread{value};
      group[i - first] =
          y.map([&](double v) { return in_single(in_single(v) * smooth[i % smooth.size()]); });
    }
    if (calibration.fixed_scale.desc.dtype != DType::none) {
      for (std::size_t i = first; i < first + cols; ++i) {
        add_code(q, settings.codes, group[i - first], {fixed[i]},
                 in_single(zero_points[i % zero_points.size()]));
      }
      continue;
    }
    Spread scale = scale_of(group, settings.codes);
    out[1].add_between(scale.value, scale.one_end, scale.other_end);
    const std::size_t index = first / cols;
    if (index < settings.found_scales.size() && out[1].admits(index, settings.found_scales[index]))
      scale = {settings.found_scales[index]};
    for (const Spread& v : group) {
      std::isnan(scale.value) ? q.add_between(0, 0, 0)
                              : add_code(q, settings.codes, v, scale, -0.0);
    }
  }
  q.is_nearly_always_equal = !settings.found_scales.empty() || out[1].values.empty();
  return out;
}

std::vector<Expected> evaluate_quantised(std::string_view op, ListView<ConstTensorView> in,
                                         const Settings& settings) {
  const Dims& shape = in[0].desc.shape;
  const std::size_t own = in.size() - 3;
  const Calibration calibration{in[own], in[own + 1], in[own + 2]};
  if (op == "Quantize") {
    const std::vector<double> x = read(in[0]);
    Expected exact;
    for (const double value : x) exact.add(value, 0);
    return quantise(exact, shape, calibration, settings);
  }

  const bool is_mixed = op == "AddRmsNormQuant" && in[0].desc.dtype != in[1].desc.dtype;
  const DType dtype =
      is_mixed || settings.rounding == Rounding::once ? DType::float32 : in[0].desc.dtype;
  const ConstTensorView& beta = in[own - 1];
  const bool has_beta = op.ends_with("RmsNormQuant") && beta.desc.dtype != DType::none;
  Settings of_part = settings;
  of_part.dtype = has_beta ? DType::float32 : dtype;
  std::vector<ConstTensorView> inputs(in.begin(), in.begin() + own);
  if (has_beta && !settings.is_axes_given) of_part.axes = int(beta.desc.shape.size());
  std::vector<Expected> part = evaluate(op.substr(0, op.rfind("Quant")), inputs, of_part);
  if (has_beta) part[0] = shifted(part[0], broadcast(beta, shape), dtype);

  std::vector<Expected> out = quantise(part[0], shape, calibration, settings);
  out[0].is_nearly_always_equal &= part[0].is_nearly_always_equal;
  if (op == "AddRmsNormQuant") out.push_back(std::move(part.back()));
  return out;
}

}  // namespace normfuse::reference
