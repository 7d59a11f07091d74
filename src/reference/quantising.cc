#include "reference/quantising.h"

#include <algorithm>
#include <cmath>

#include "normfuse/quantize.h"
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
  return std::isnan(quotient) ? 0 : round_to_whole(std::clamp(quotient, -128.0, most)) + 0;
}

// A right value, and the two ends of what a kernel's may be.
struct Spread {
  template <class Function>
  Spread map(const Function& function) const {
    return {function(value), function(one_end), function(other_end)};
  }

  /// By what a reciprocal and its product may each be rounded. The ends must be in order.
  Spread loosened() const {
    constexpr double kTwoRoundings = 0x1.8p-23;
    return {value, one_end - std::abs(one_end) * kTwoRoundings,
            other_end + std::abs(other_end) * kTwoRoundings};
  }

  double value = 0;
  double one_end = value;
  double other_end = value;
};

Spread scale_of(const std::vector<Spread>& group, DType dtype, const QuantiserFaults& faults) {
  Spread largest{0};
  for (const auto& [value, a, b] : group) {
    if (!std::isfinite(value)) return {std::nan("")};
    if (faults.keeps_signs && value < 0) continue;
    largest = {std::max(largest.value, std::abs(value)),
               std::max(largest.one_end, a * b <= 0 ? 0 : std::min(std::abs(a), std::abs(b))),
               std::max({largest.other_end, std::abs(a), std::abs(b)})};
  }
  const double divisor = faults.largest_code != 0 ? faults.largest_code : largest_code(dtype);
  const Spread scale = largest.map([&](double most) {
    return std::max(round_to(faults.scale_dtype, in_single(most / divisor)), 0x1p-126);
  });
  return faults.uses_reciprocals ? scale.loosened() : scale;
}

Spread quotient_of(const Spread& v, const Spread& scale, double zero_point,
                   const QuantiserFaults& faults) {
  const auto quotient = [&](double value, double divisor) {
    const double sum =
        in_single(faults.multiplies ? value * divisor : value / divisor) + zero_point;
    return round_to(faults.quotient_dtype, sum);
  };
  const double right = quotient(v.value, scale.value);
  const auto is_less = [](double a, double b) {
    return a < b || (a == b && std::signbit(a) && !std::signbit(b));
  };
  const auto [least, most] =
      std::minmax({right, quotient(v.one_end, scale.one_end), quotient(v.one_end, scale.other_end),
                   quotient(v.other_end, scale.one_end), quotient(v.other_end, scale.other_end)},
                  is_less);
  const Spread spread{right, least, most};
  return faults.uses_reciprocals ? spread.loosened() : spread;
}

// What the promise allows, and what float32 arithmetic explains.
struct Spreads {
  Spread wide;
  Spread sharp;
};

void add_spreads(Expected& to, const Spreads& spreads) {
  const auto& [wide, sharp] = spreads;
  to.add_between(wide.value, wide.one_end, wide.other_end);
  to.unrounded.back() = {(sharp.one_end + sharp.other_end) / 2,
                         (sharp.other_end - sharp.one_end) / 2};
}

void add_code(Expected& q, DType dtype, const Spreads& v, const Spreads& scale, double zero_point,
              const QuantiserFaults& faults) {
  const double most = largest_code(dtype);
  const double least = dtype == DType::int8 ? -128 : -most;
  add_spreads(q, {quotient_of(v.wide, scale.wide, zero_point, faults).map([&](double each) {
                    return code_of(dtype, each);
                  }),
                  quotient_of(v.sharp, scale.sharp, zero_point, faults).map([&](double each) {
                    return std::clamp(each, least, most);
                  })});
}

Spread around(Bounded v) {
  return v.error > 0 ? Spread{v.value, v.value - v.error, v.value + v.error} : Spread{v.value};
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

// q and scale, for values of that dtype and shape.
std::vector<Expected> quantise(const Expected& values, DType dtype, const Dims& shape,
                               const Calibration& calibration, const Settings& settings) {
  const std::vector<double> smooth = spread_or(calibration.smooth, shape, 1);
  const std::vector<double> fixed = spread_or(calibration.fixed_scale, shape, 1);
  const std::vector<double> zero_points = spread_or(calibration.zero_point, shape, -0.0);
  const bool is_fixed = calibration.fixed_scale.desc.dtype != DType::none;
  const std::size_t cols = settings.group != 0 ? settings.group : shape[shape.size() - 1];
  const QuantiserFaults& faults = settings.variation.quantiser;
  std::vector<Expected> out(2);
  std::vector<Spread> wide(values.values.empty() ? 0 : cols);
  std::vector<Spread> sharp(wide);
  for (std::size_t index = 0, first = 0; first < values.values.size(); ++index, first += cols) {
    for (std::size_t i = first; i < first + cols; ++i) {
      const auto smoothed = [&](double v) {
        return in_single(in_single(v) * smooth[i % smooth.size()]);
      };
      wide[i - first] = around({values.values[i], values.tolerances[i]}).map(smoothed);
      sharp[i - first] =
          around(values.unrounded[i]).map([&](double v) { return smoothed(round_to(dtype, v)); });
    }
    Spreads scale{scale_of(wide, settings.codes, faults), scale_of(sharp, settings.codes, faults)};
    if (!is_fixed) add_spreads(out[1], scale);
    if (index < settings.found_scales.size() && out[1].admits(index, settings.found_scales[index]))
      scale = {{settings.found_scales[index]}, {settings.found_scales[index]}};
    for (std::size_t i = first; i < first + cols; ++i) {
      if (is_fixed) scale = {{fixed[i]}, {fixed[i]}};
      if (!is_fixed && std::isnan(scale.wide.value)) {
        out[0].add_between(0, 0, 0);
      } else {
        add_code(out[0], settings.codes, {wide[i - first], sharp[i - first]}, scale,
                 in_single(zero_points[i % zero_points.size()]), faults);
      }
    }
  }
  return out;
}

}  // namespace

std::vector<Expected> evaluate_quantised(std::string_view op, ListView<ConstTensorView> in,
                                         const Settings& settings) {
  const Dims& shape = in[0].desc.shape;
  const std::size_t own = in.size() - 3;
  const Calibration calibration{in[own], in[own + 1], in[own + 2]};
  if (op == "Quantize") {
    const std::vector<double> x = read(in[0]);
    Expected exact;
    for (const double value : x) exact.add(value, 0);
    return quantise(exact, DType::float32, shape, calibration, settings);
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

  std::vector<Expected> out = quantise(part[0], dtype, shape, calibration, settings);
  if (op == "AddRmsNormQuant") out.push_back(std::move(part.back()));
  return out;
}

}  // namespace normfuse::reference
