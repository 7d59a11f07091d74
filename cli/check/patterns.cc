#include "check/patterns.h"

#include <algorithm>
#include <cmath>

#include "reference/numbers.h"

namespace normfuse::cli {
namespace {

struct WrongElement {
  double got;
  double wanted;
};

std::vector<WrongElement> wrong_elements(const ConstTensorView& output,
                                         const reference::Expected& expected,
                                         const Judgement& judgement) {
  const std::vector<double> got = reference::read(output);
  std::vector<WrongElement> wrong;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (judgement.marks[i] != Mark::right) wrong.push_back({got[i], expected.values[i]});
  }
  return wrong;
}

// A statistic that is wrong while the results are right.
Finding describe_statistic(const std::string& name, const std::vector<WrongElement>& wrong) {
  for (const auto& [power, what] :
       {std::pair(-1, "the root itself"), {-2, "what is under the root"}}) {
    const auto fits = [exponent = power](const WrongElement& each) {
      return std::abs(each.got / std::pow(each.wanted, exponent) - 1) < 0.01;
    };
    if (name == "rstd" && std::ranges::all_of(wrong, fits))
      return {"row_statistic",
              concat("rstd holds ", what, ", not the root's reciprocal."),
              {{"output", name}, {"power", power}}};
  }
  return {"row_statistic",
          concat(name, " is off in ", wrong.size(),
                 " rows, in a way that the other outputs do not show."),
          {{"output", name}, {"rows", wrong.size()}}};
}

// Right numbers, kept in another form.
std::optional<Finding> find_other_form(const std::string& name, DType dtype, DType precision,
                                       const std::vector<WrongElement>& wrong) {
  constexpr std::size_t kLeastToTell = 4;
  const auto all = [&](const auto& fits) { return std::ranges::all_of(wrong, fits); };
  if (name == "scale" &&
      all([](const WrongElement& each) { return std::abs(each.got * each.wanted - 1) < 0.01; }))
    return Finding{"quantiser", "scale holds its own reciprocal.", {{"fits", "inverse_scale"}}};
  if (dtype != DType::float32 || wrong.size() < kLeastToTell) return std::nullopt;
  const auto is_within_a_step = [](DType of, const WrongElement& each) {
    return std::abs(each.got - each.wanted) <= reference::spacing(of, each.wanted);
  };
  for (const DType half : {DType::bfloat16, DType::float16}) {
    const auto is_short = [&](const WrongElement& each) {
      return each.got == reference::round_to(half, each.got);
    };
    if (!all([&](const WrongElement& each) { return is_within_a_step(half, each); })) continue;
    const Json evidence{{"tensor", name}, {"fits", name_of(precision == half ? dtype : half)}};
    if (precision == dtype && all(is_short))
      return Finding{"dtype", concat(name, " is float32, but has been rounded to ", half, "."),
                     evidence};
    if (precision == half && std::ranges::none_of(wrong, is_short))
      return Finding{
          "dtype",
          concat(name, " has float32's precision, but must be the ", half, " result widened."),
          evidence};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> find_filler(const Trial& trial, const reference::Expected& expected,
                                   const Judgement& judgement, std::size_t port) {
  const std::string& name = trial.op->outputs[port].name;
  const std::vector<WrongElement> wrong =
      wrong_elements(trial.outputs[port].view, expected, judgement);
  const double filler = wrong.front().got;
  const auto holds_it = [&](const WrongElement& each) {
    return each.got == filler || (std::isnan(each.got) && std::isnan(filler));
  };
  if (!std::ranges::all_of(wrong, holds_it)) return std::nullopt;
  const DType dtype = expected.precision.value_or(trial.output_descs[port].dtype);
  const Json evidence{{"output", name}, {"value", json_of(filler)}, {"elements", wrong.size()}};
  if (filler == 0 && is_float_type(dtype) &&
      std::ranges::all_of(wrong, [&](const WrongElement& each) {
        return std::abs(each.wanted) <= reference::least_normal(dtype);
      }))
    return Finding{"subnormals",
                   concat("The subnormal elements of ", name, " are flushed to zero."), evidence};
  if (judgement.far <
      (filler == 0 || std::isnan(filler) ? std::min<std::int64_t>(4, judgement.elements) : 4))
    return std::nullopt;
  return Finding{
      "unwritten",
      concat("All ", wrong.size(), " wrong elements of ", name, " hold ", filler,
             ", so they may never be written", std::isnan(filler) ? ", or a NaN has spread." : "."),
      evidence};
}

Finding describe_errors(const Trial& trial, const reference::Expected& expected,
                        const Judgement& judgement, std::size_t port) {
  const Manifest::Port& output = trial.op->outputs[port];
  const std::vector<WrongElement> wrong =
      wrong_elements(trial.outputs[port].view, expected, judgement);
  if (output.shape_rule == "one_per_row") return describe_statistic(output.name, wrong);
  const DType dtype = trial.output_descs[port].dtype;
  if (auto found = find_other_form(output.name, dtype, expected.precision.value_or(dtype), wrong))
    return *found;

  const auto count = std::ssize(wrong);
  const auto smaller = std::ranges::count_if(
      wrong, [](const WrongElement& each) { return std::abs(each.got) < std::abs(each.wanted); });
  const Json evidence{{"output", output.name}, {"elements", count}, {"toward_zero", smaller}};
  const auto most = std::max(smaller, count - smaller);
  const bool is_small = judgement.far <= count / 100;
  if (is_small && most > count * 4 / 5 && log_tail(most, count, 0.5) < std::log(1e-6)) {
    return {"rounding_bias",
            concat("The results lean ", most == smaller ? "toward" : "away from", " zero: so do ",
                   most, " of the ", count, " wrong elements of ", output.name,
                   ". A conversion on the way may not round to nearest."),
            evidence};
  }
  return {"unknown",
          concat("There is no known cause for the ", count, " wrong element", count == 1 ? "" : "s",
                 " of ", output.name, ".",
                 is_small && count > 1 && size_of(trial.inputs[0].view.desc.dtype) == 2
                     ? " The errors are small, as from more steps in 16 bits than the formula has."
                     : ""),
          evidence};
}

}  // namespace normfuse::cli
