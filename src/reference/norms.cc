#include "reference/norms.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "reference/gates.h"
#include "reference/numbers.h"
#include "reference/quantising.h"
#include "reference/rotations.h"
#include "reference/weights.h"

namespace normfuse::reference {
namespace {

using Values = std::vector<double>;
using View = ConstTensorView;

double to_float32(double value) { return round_to(DType::float32, value); }

DType dtype_of_sum(const View& x1, const View& x2) {
  return x2.desc.dtype == DType::none || x2.desc.dtype == x1.desc.dtype ? x1.desc.dtype
                                                                        : DType::float32;
}

Values read_or(const View& tensor, std::size_t count, double absent) {
  return tensor.desc.dtype == DType::none ? Values(count, absent) : read(tensor);
}

// The values to normalise. `x` gets the rounded sum.
Values add_up(const View& x1, const View& x2, const View& bias, Rounding rounding, Expected& x) {
  Values v = read(x1);
  const Values second = read_or(x2, 1, -0.0);
  const Values third = read_or(bias, 1, -0.0);
  for (std::size_t i = 0; i < v.size(); ++i) {
    const double sum =
        to_float32(to_float32(v[i] + second[i % second.size()]) + third[i % third.size()]);
    x.add_rounded(dtype_of_sum(x1, x2), sum, 0);
    v[i] = rounding == Rounding::once ? sum : x.values.back();
  }
  return v;
}

RowStatistic statistic_at(const Values& all, std::size_t first, std::size_t cols, bool is_centred,
                          const Settings& settings) {
  std::vector<Bounded> row(cols);
  for (std::size_t i = 0; i < cols; ++i) row[i] = {all[first + i]};
  return statistic_of(row, first / cols, is_centred, settings.epsilon, settings.variation);
}

struct Forward {
  Expected y;
  Expected y_float;
  Expected mean;
  Expected rstd;
  Expected x;
};

Forward rms_norm(const View& x1, const View& x2, const View& gamma, const Settings& settings) {
  const DType dtype = dtype_of_sum(x1, x2);
  const DType y_dtype = settings.dtype.value_or(dtype);
  const bool llama = settings.rounding == Rounding::llama && dtype != DType::float32;
  const DType normalised_dtype = llama ? dtype : DType::float32;
  const Weights weights(gamma, x1.desc.shape, row_axes(gamma, {}, settings), 1,
                        settings.gamma_offset);
  const std::size_t cols = weights.cols;
  Forward out;
  const Values all = add_up(x1, x2, {}, settings.rounding, out.x);
  out.y.is_nearly_always_equal = y_dtype != DType::float32;
  if (settings.rounding != Rounding::once) {
    out.y_float.precision = dtype;
    out.y_float.is_nearly_always_equal = true;
  }

  for (std::size_t first = 0; first < all.size(); first += cols) {
    const std::span v(&all[first], cols);
    const auto [mean, mean_error, rstd] = statistic_at(all, first, cols, false, settings);
    out.rstd.add_float32(rstd.value);
    out.rstd.loosen_last(rstd.error);

    for (std::size_t i = 0; i < cols; ++i) {
      const double h =
          std::isinf(v[i]) && rstd.value == 0 ? v[i] : double(v[i] - mean) * rstd.value;
      const double from_rstd = std::abs(v[i]) * rstd.error;
      const double weight = weights[first + i];
      const double y = (llama ? round_to(dtype, h) : h) * weight;
      if (y_dtype == DType::float32) {
        out.y.add_float32(y);
      } else {
        out.y.add_rounded(y_dtype, y, llama && y_dtype == dtype ? 2 : 1);
      }
      const double doubt = kFloat32Bound * std::abs(h) + from_rstd;
      const double slack =
          std::abs(weight) *
          (llama ? round_to(dtype, h + doubt) - round_to(dtype, h - doubt) : from_rstd);
      // Next to a tie, `llama` may round h either way. A finer y shows that in full.
      if (!llama || y_dtype != dtype) {
        out.y.loosen_last(slack);
      } else if (std::isfinite(slack)) {
        out.y.unrounded.back().error += slack;
      }
      if (settings.rounding == Rounding::once) {
        out.y_float.add_float32(y);
        out.y_float.loosen_last(slack);
      } else {
        out.y_float.add(out.y.values.back(), out.y.tolerances.back());
        out.y_float.unrounded.back() = out.y.unrounded.back();
      }
      // A subnormal intermediate is only good to its own last place.
      if (h != 0 && std::abs(h) < least_normal(normalised_dtype)) {
        const double step = spacing(normalised_dtype, h) * std::abs(weight);
        out.y.loosen_last(step);
        out.y_float.loosen_last(step);
      }
    }
  }
  return out;
}

Forward layer_norm(const View& x1, const View& x2, const View& gamma, const View& beta,
                   const View& bias, const Settings& settings) {
  const std::size_t axes = row_axes(gamma, beta, settings);
  const Weights weights(gamma, x1.desc.shape, axes, 1, settings.gamma_offset);
  const Weights shifts(beta, x1.desc.shape, axes, 0);
  const std::size_t cols = weights.cols;
  Forward out;
  const Values all = add_up(x1, x2, bias, settings.rounding, out.x);

  for (std::size_t first = 0; first < all.size(); first += cols) {
    const std::span v(&all[first], cols);
    double magnitudes = 0;
    for (const double value : v) magnitudes += std::abs(value);
    const auto [mean, mean_error, rstd] = statistic_at(all, first, cols, true, settings);
    // Up to 21 roundings, of distances from a centre that can be twice the magnitudes.
    out.mean.add_from_terms(DType::float32, double(mean), 3 * magnitudes / double(cols));
    out.mean.loosen_last(mean_error);
    out.rstd.add_float32(rstd.value);
    out.rstd.loosen_last(rstd.error);

    for (std::size_t i = 0; i < cols; ++i) {
      const double h = double(v[i] - mean) * rstd.value;
      const double weight = weights[first + i];
      const double shift = shifts[first + i];
      out.y.add_from_terms(settings.dtype.value_or(dtype_of_sum(x1, x2)), h * weight + shift,
                           std::max(1.0, std::abs(h)) * std::abs(weight) + std::abs(shift));
      out.y.loosen_last(std::abs(weight) *
                        (std::abs(double(v[i] - mean)) * rstd.error + mean_error * rstd.value));
    }
  }
  return out;
}

// dx, dgamma and dbeta. RMSNorm has no `mean`.
std::vector<Expected> gradients(const View& dy_in, const View& x_in, const View& mean_in,
                                const View& rstd_in, const View& gamma, const View& dresidual_in,
                                const Settings& settings) {
  const Weights weights(gamma, x_in.desc.shape, row_axes(gamma, {}, settings), 1,
                        settings.gamma_offset);
  const std::size_t cols = weights.cols;
  const Values dy = read(dy_in);
  const Values x = read(x_in);
  const Values rstd = read(rstd_in);
  const Values mean = read_or(mean_in, rstd.size(), 0);
  const Values dresidual = read_or(dresidual_in, x.size(), 0);
  const Variation& variation = settings.variation;
  const bool centred = mean_in.desc.dtype != DType::none;

  std::vector<Expected> out(3);
  std::vector<Total> dgamma(weights.values.size());
  std::vector<Total> dbeta(weights.values.size());
  for (std::size_t row = 0; row < rstd.size(); ++row) {
    const std::size_t first = row * cols;
    const auto h = [&](std::size_t i) { return (x[first + i] - mean[row]) * rstd[row]; };
    const auto g = [&](std::size_t i) { return dy[first + i] * weights[first + i]; };
    // Other kernels, PyTorch's among them, take h as x*rstd - mean*rstd.
    const double cancelled = variation.sums_in_any_order ? std::abs(mean[row] * rstd[row]) / 4 : 0;
    const auto size_of_h = [&](std::size_t i) { return std::abs(h(i)) + cancelled; };
    Total mean_g;
    Total mean_gh;
    for (std::size_t i = 0; i < cols; ++i) {
      if (centred) mean_g.add(g(i) / variation.divisor_for(cols));
      mean_gh.add(g(i) * h(i) / variation.divisor_for(cols),
                  std::abs(g(i)) * size_of_h(i) / variation.divisor_for(cols));
      dgamma[weights.index(first + i)].add(dy[first + i] * h(i),
                                           std::abs(dy[first + i]) * size_of_h(i));
      dbeta[weights.index(first + i)].add(dy[first + i]);
    }
    for (std::size_t i = 0; i < cols; ++i) {
      const double dx = (g(i) - mean_g.value - h(i) * mean_gh.value) * rstd[row];
      const double terms = std::abs(g(i)) + mean_g.weight(variation) +
                           std::abs(h(i)) * mean_gh.weight(variation) +
                           cancelled * std::abs(mean_gh.value);
      out[0].add_from_terms(x_in.desc.dtype,
                            std::isfinite(mean_gh.value) ? dx + dresidual[first + i] : std::nan(""),
                            terms * std::abs(rstd[row]) + std::abs(dresidual[first + i]));
    }
  }
  out[1] = expect_totals(dgamma, variation);
  out[2] = expect_totals(dbeta, variation);
  if (!centred) out.pop_back();
  return out;
}

// A braced list would copy them, and they can be gigabytes.
template <class... Outputs>
std::vector<Expected> take(Outputs&... outputs) {
  std::vector<Expected> all;
  (all.push_back(std::move(outputs)), ...);
  return all;
}

}  // namespace

std::vector<Expected> evaluate(std::string_view op, ListView<ConstTensorView> in,
                               const Settings& settings) {
  if (op == "AddRmsNormCast" || op == "AddRmsNorm") {
    Forward out = rms_norm(in[0], in[1], in[2], settings);
    return op == "AddRmsNorm" ? take(out.y, out.rstd, out.x)
                              : take(out.y_float, out.y, out.rstd, out.x);
  }
  if (op == "RmsNorm") {
    Forward out = rms_norm(in[0], {}, in[1], settings);
    return take(out.y, out.rstd);
  }
  if (op == "LayerNorm") {
    Forward out = layer_norm(in[0], {}, in[1], in[2], {}, settings);
    return take(out.y, out.mean, out.rstd);
  }
  if (op == "AddLayerNorm") {
    Forward out = layer_norm(in[0], in[1], in[2], in[3], in[4], settings);
    return take(out.y, out.mean, out.rstd, out.x);
  }
  if (op.find("Quant") != std::string_view::npos) return evaluate_quantised(op, in, settings);
  if (op == "GatedRmsNorm") return gated_rms_norm(in[0], in[1], in[2], settings);
  if (op == "GatedRmsNormGrad")
    return gated_rms_norm_grad(in[0], in[1], in[2], in[3], in[4], settings);
  if (op == "GatedActivation") return {gated_activation(in[0], in[1], settings)};
  if (op == "GatedActivationGrad") return gated_activation_grad(in[0], in[1], in[2], settings);
  if (op == "Rope") return {rope(in[0], in[1], in[2], settings)};
  if (op == "RopeGrad") return {rope_grad(in[0], in[1], in[2], settings)};
  if (op == "RmsNormRope") return rms_norm_rope(in[0], in[1], in[2], in[3], settings);
  if (op == "RmsNormGrad") return gradients(in[0], in[1], {}, in[2], in[3], in[4], settings);
  if (op == "LayerNormGrad") return gradients(in[0], in[1], in[2], in[3], in[4], in[5], settings);
  throw std::invalid_argument("there is no reference for " + std::string(op));
}

}  // namespace normfuse::reference
