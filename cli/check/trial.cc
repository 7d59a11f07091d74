#include "check/trial.h"

#include <algorithm>

#include "reference/numbers.h"
#include "reference/operators.h"

namespace normfuse::cli {
namespace {

constexpr std::int64_t kSampleElements = 1 << 13;
constexpr std::int64_t kLeastSampleLength = 4;
// A rare error needs a larger sample, to show several times.
constexpr std::int64_t kLeastErrorsInSample = 200;

// Keeps `count` entries of the axis that is so far from the end, if it has all `length` of them.
bool slice(ConstTensorView& view, std::size_t from_end, std::int64_t length, std::int64_t first,
           std::int64_t count) {
  TensorDesc& desc = view.desc;
  const std::size_t axis = desc.shape.size() - from_end;
  if (desc.shape.size() < from_end || desc.shape[axis] != length) return false;
  view.data = static_cast<const std::byte*>(view.data) +
              first * strides_of(desc)[axis] * std::int64_t(size_of(desc.dtype));
  desc.shape[axis] = count;
  return true;
}

}  // namespace

std::vector<reference::Expected> Trial::evaluate() const {
  std::vector<ConstTensorView> views(inputs.size());
  std::ranges::transform(inputs, views.begin(), &Operand::view);
  const auto scales = std::ranges::find(op->outputs, "scale", &Manifest::Port::name);
  const reference::Misrounding misrounding(other_roundings);
  return reference::evaluate_call(
      op->name, views, output_descs, attributes, variation,
      scales != op->outputs.end() ? outputs[scales - op->outputs.begin()].view : ConstTensorView());
}

Outcome Trial::judge_all(const std::vector<reference::Expected>& expected) const {
  Outcome outcome;
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    Judgement& found = outcome.outputs.emplace_back();
    if (!outputs[port].is_given()) continue;
    const bool is_everywhere = other_roundings != CastMode::rint;
    if (!is_everywhere) found = judge(outputs[port].view, expected[port], {}, cols_of(port));
    // One output may be rounded well, and another not.
    if (is_everywhere || (last_rounding != CastMode::rint && found.astray > 0)) {
      const reference::Misrounding misrounding(last_rounding);
      reference::Expected unrounded = expected[port];
      std::ranges::transform(unrounded.unrounded, unrounded.values.begin(),
                             &reference::Bounded::value);
      found = judge(outputs[port].view, unrounded, {}, cols_of(port));
    }
    outcome.astray += found.astray;
    outcome.far += found.far;
    outcome.passes &= found.passes();
  }
  return outcome;
}

std::int64_t Trial::cols_of(std::size_t port) const {
  const Dims& shape = output_descs[port].shape;
  if (cols != 0 && shape == inputs[0].view.desc.shape) return cols;
  return shape.empty() ? 1 : std::max<std::int64_t>(shape[shape.size() - 1], 1);
}

const AttributeValue* Trial::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found != attributes.end() ? &found->value : nullptr;
}

void Trial::set_attribute(const std::string& name, const AttributeValue& value) {
  std::erase_if(attributes, [&](const Attribute& given) { return given.name == name; });
  attributes.emplace_back(name, value);
}

Trial Trial::sample(const Outcome& outcome) const {
  const Dims& shape = output_descs[0].shape;
  const auto* axis = std::ranges::find_if(shape, [](std::int64_t length) { return length > 1; });
  // These two read across their first axis.
  if (axis == shape.end() || op->name == "LayerNormWithStride" || op->name == "TransData")
    return *this;
  const auto from_end = static_cast<std::size_t>(shape.end() - axis);
  const std::int64_t length = *axis;
  const std::int64_t inner = count_elements(shape) / length;
  const std::int64_t count = std::max(
      {kSampleElements / inner, kLeastSampleLength,
       std::min(length * kLeastErrorsInSample / outcome.astray, 8 * kSampleElements / inner)});
  if (count >= length || from_end == 1 || inner < cols) return *this;

  std::int64_t first = length;
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    const std::vector<Mark>& marks = outcome.outputs[port].marks;
    if (outcome.outputs[port].astray == 0 || output_descs[port].shape.size() != shape.size())
      continue;
    const auto wrong = std::ranges::find_if(marks, [](Mark mark) { return mark != Mark::right; });
    first = std::min({first, (wrong - marks.begin()) * length / std::ssize(marks), length - count});
  }
  if (first == length) return *this;
  Trial part = *this;
  for (Operand& input : part.inputs) slice(input.view, from_end, length, first, count);
  for (std::size_t port = 0; port < outputs.size(); ++port) {
    ConstTensorView described{nullptr, output_descs[port]};
    slice(described, from_end, length, 0, count);
    part.output_descs[port] = described.desc;
    // What is summed over the rows has no such part.
    if (!slice(part.outputs[port].view, from_end, length, first, count)) part.outputs[port] = {};
  }
  return part;
}

Guess guess(const Finding& finding, const std::function<void(Trial&)>& apply) {
  return [=](Trial& trial) {
    apply(trial);
    return finding;
  };
}

}  // namespace normfuse::cli
