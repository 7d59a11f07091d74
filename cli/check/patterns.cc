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
    const auto fits = [power = power](const WrongElement& each) {
      return std::abs(each.got / std::pow(each.wanted, power) - 1) < 0.01;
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
                 is_small && count > 1
                     ? " The errors are small, as from more steps in 16 bits than the formula has."
                     : ""),
          evidence};
}

}  // namespace normfuse::cli
