#include "reference/rotations.h"

#include "reference/bounded.h"
#include "reference/weights.h"

namespace normfuse::reference {
namespace {

// For each element of x, by its row-major place: its partner and its angle.
class Turns {
 public:
  Turns(const Dims& x, const ConstTensorView& cos, const ConstTensorView& sin,
        const Settings& settings)
      : cols_(x[x.size() - 1]),
        turned_(settings.rotary_dim != 0 ? settings.rotary_dim : cols_),
        angles_(cos.desc.shape[cos.desc.shape.size() - 1]),
        is_halves_(settings.style == RopeStyle::half) {
    Dims shape = x;
    shape[shape.size() - 1] = std::int64_t(angles_);
    cosines_ = broadcast(cos, shape);
    sines_ = broadcast(sin, shape);
  }

  bool is_turned(std::size_t at) const { return at % cols_ < turned_; }
  /// -1 for a pair's first member.
  double sign(std::size_t at) const {
    return (is_halves_ ? at % cols_ < turned_ / 2 : at % cols_ % 2 == 0) ? -1 : 1;
  }
  std::size_t partner(std::size_t at) const {
    const std::size_t distance = is_halves_ ? turned_ / 2 : 1;
    return sign(at) < 0 ? at + distance : at - distance;
  }
  double cos(std::size_t at) const { return cosines_[angle(at)]; }
  double sin(std::size_t at) const { return sines_[angle(at)]; }

 private:
  std::size_t angle(std::size_t at) const {
    const std::size_t column = at % cols_;
    const std::size_t pair = is_halves_ ? std::min(at, partner(at)) - at + column : column / 2;
    return at / cols_ * angles_ + (angles_ == turned_ ? column : pair);
  }

  std::size_t cols_;
  std::size_t turned_;
  std::size_t angles_;
  bool is_halves_;
  std::vector<double> cosines_;
  std::vector<double> sines_;
};

// Each step is rounded as the formula says, so exact inputs leave no tolerance.
Expected turn(const std::vector<Bounded>& x, const Turns& turns, DType dtype, Rounding rounding) {
  const auto round = [](DType to, Bounded v) {
    const double value = round_to(to, v.value);
    const bool is_exact = v.error == 0 || !std::isfinite(value);
    return Bounded{value, is_exact ? 0 : v.error + spacing(to, std::abs(value) + v.error)};
  };
  const auto product = [&](Bounded v, double factor) {
    const Bounded wide = round(DType::float32, times(v, {factor}));
    return rounding == Rounding::once ? wide : round(dtype, wide);
  };
  Expected y;
  for (std::size_t at = 0; at < x.size(); ++at) {
    Bounded result = x[at];
    if (turns.is_turned(at)) {
      const Bounded own = product(x[at], turns.cos(at));
      const Bounded other = product(x[turns.partner(at)], turns.sign(at) * turns.sin(at));
      result =
          round(dtype, round(DType::float32, {own.value + other.value, own.error + other.error}));
    }
    y.add(result.value, result.error);
  }
  y.is_nearly_always_equal = dtype != DType::float32;
  return y;
}

}  // namespace

Expected rope(const ConstTensorView& x, const ConstTensorView& cos, const ConstTensorView& sin,
              const Settings& settings) {
  std::vector<Bounded> values;
  for (const double value : read(x)) values.push_back({value});
  return turn(values, {x.desc.shape, cos, sin, settings}, x.desc.dtype, settings.rounding);
}

Expected rope_grad(const ConstTensorView& dy, const ConstTensorView& cos,
                   const ConstTensorView& sin, const Settings& settings) {
  const Turns turns(dy.desc.shape, cos, sin, settings);
  const std::vector<double> incoming = read(dy);
  Expected dx;
  for (std::size_t at = 0; at < incoming.size(); ++at) {
    if (!turns.is_turned(at)) {
      dx.add(incoming[at], 0);
      continue;
    }
    const std::size_t partner = turns.partner(at);
    Total total;
    total.add(incoming[at] * turns.cos(at));
    total.add(incoming[partner] * turns.sign(partner) * turns.sin(partner));
    dx.add_from_terms(dy.desc.dtype, total.value, total.magnitude);
  }
  return dx;
}

std::vector<Expected> rms_norm_rope(const ConstTensorView& x, const ConstTensorView& gamma,
                                    const ConstTensorView& cos, const ConstTensorView& sin,
                                    const Settings& settings) {
  const DType dtype = x.desc.dtype;
  const Weights weights(gamma, x.desc.shape, 1, 1, settings.gamma_offset);
  const std::vector<double> values = read(x);
  std::vector<Expected> out(2);
  std::vector<Bounded> normalised;
  std::vector<Bounded> row(weights.cols);
  for (std::size_t first = 0; first < values.size(); first += row.size()) {
    for (std::size_t i = 0; i < row.size(); ++i) row[i] = {values[first + i]};
    const Bounded rstd =
        statistic_of(row, first / row.size(), false, settings.epsilon, settings.variation).rstd;
    add_result(out[1], DType::float32, rstd);
    for (std::size_t i = 0; i < row.size(); ++i) {
      normalised.push_back(rounded(
          dtype, in_float32(weighed(row[i], rstd, weights[first + i], dtype, settings.rounding))));
    }
  }
  out[0] = turn(normalised, {x.desc.shape, cos, sin, settings}, dtype, settings.rope_rounding);
  return out;
}

}  // namespace normfuse::reference
