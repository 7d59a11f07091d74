#include "aclnn/call.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "aclnn/tensors.h"
#include "plan_cache.h"
#include "settings.h"

namespace normfuse::cann {

Call::Operand Call::input(std::string_view name, const aclTensor* tensor) {
  return add(name, required(tensor, name), /*is_output=*/false);
}

Call::Operand Call::output(std::string_view name, const aclTensor* tensor) {
  return add(name, required(tensor, name), /*is_output=*/true);
}

Call::Operand Call::optional_input(std::string_view name, const aclTensor* tensor) {
  return add(name, tensor, /*is_output=*/false);
}

Call::Operand Call::output_if(bool wanted, std::string_view name, const aclTensor* tensor) {
  return wanted ? output(name, tensor) : add(name, nullptr, /*is_output=*/true);
}

void Call::set_rows(Operand x, std::size_t axes) {
  statistic_shape_ = desc(x).shape;
  const std::size_t rank = statistic_shape_.size();
  for (std::size_t axis = rank - std::min(axes, rank); axis < rank; ++axis)
    statistic_shape_[axis] = 1;
}

Call::Operand Call::per_row(Operand statistic) {
  // In float64, since the lengths have not been checked yet.
  const auto count = [](const Dims& shape) {
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<>());
  };
  TensorDesc& given = descs_[statistic.place.slot];
  if (given.dtype == DType::none || count(given.shape) != count(statistic_shape_)) return statistic;
  const bool only_dropped =
      given.shape.size() <= statistic_shape_.size() &&
      std::equal(given.shape.begin(), given.shape.end(), statistic_shape_.begin());
  if (given.strides.empty() || only_dropped) given.shape = statistic_shape_;
  while (!given.strides.empty() && given.strides.size() < given.shape.size())
    given.strides.push_back(1);
  return statistic;
}

Call::Operand Call::add(std::string_view name, const aclTensor* tensor, bool is_output) {
  const TensorArgument argument = tensor != nullptr ? read_tensor(tensor, name) : TensorArgument();
  slots_.push_back(
      {.name = name, .tensor = tensor, .is_output = is_output, .storage = argument.storage});
  descs_.push_back(argument.desc);
  offsets_.push_back(argument.offset);
  return {{descs_.size() - 1}};
}

const TensorDesc& Call::desc(Operand operand) const {
  static const TensorDesc left_out;
  if (operand.view != nullptr) return *operand.view;
  return operand.place.slot < descs_.size() ? descs_[operand.place.slot] : left_out;
}

const TensorDesc& Call::checked_desc(Operand operand) const {
  const TensorDesc& found = desc(operand);
  if (operand.view != nullptr) return found;
  double count = 1;
  for (const std::int64_t length : found.shape)
    count *= length > kMaxLength ? HUGE_VAL : double(std::max<std::int64_t>(length, 1));
  const auto is_huge = [](std::int64_t stride) {
    return stride < -(1LL << 60) || stride > 1LL << 60;
  };
  if (count > 0x1p56 || std::ranges::any_of(found.strides, is_huge))
    fail(ErrorCode::invalid_shape, name_of(operand), " has shape ", found.shape, " and strides ",
         found.strides, ", which is too large");
  range_of(found, 0, name_of(operand));
  return found;
}

Call::Operand Call::view(Operand of, const Dims& shape, const Dims& strides, std::int64_t offset) {
  const TensorDesc& whole = checked_desc(of);
  of.place.offset_bytes += offset * static_cast<std::int64_t>(size_of(whole.dtype));
  return {of.place, &views_.emplace_front(TensorDesc{whole.dtype, shape, strides, whole.format})};
}

Call::Operand Call::scratch(DType dtype, const Dims& shape) {
  constexpr std::size_t kLine = 64;
  const Place place{Place::kWorkspace, static_cast<std::int64_t>(steps_.scratch_size)};
  steps_.scratch_size += (count_elements(shape) * size_of(dtype) + kLine - 1) / kLine * kLine;
  return {place, &views_.emplace_front(TensorDesc{dtype, shape})};
}

Call::Operand Call::one() {
  return {{Place::kOne}, &views_.emplace_front(TensorDesc{DType::float32})};
}

void Call::require_dtype(Operand operand, ListView<DType> allowed) const {
  if (!has(operand) || std::ranges::count(allowed, desc(operand).dtype) > 0) return;
  fail(ErrorCode::invalid_dtype, name_of(operand), " has dtype ", desc(operand).dtype,
       ", but must have ", join(allowed));
}

void Call::require_shape(Operand operand, const Dims& shape) const {
  if (!has(operand) || desc(operand).shape == shape) return;
  fail(ErrorCode::invalid_shape, name_of(operand), " has shape ", desc(operand).shape,
       ", but must have ", shape);
}

void Call::plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
                const Attributes& attributes) {
  add_plan(op, inputs, outputs, attributes, /*is_held_to_product=*/true);
}

void Call::step(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
                const Attributes& attributes) {
  add_plan(op, inputs, outputs, attributes, /*is_held_to_product=*/false);
}

void Call::step(PlainStep work, ListView<Operand> inputs, ListView<Operand> outputs) {
  add_step({std::move(work)}, inputs, outputs);
}

void Call::add_plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
                    const Attributes& attributes, bool is_held_to_product) {
  const auto descs_of = [&](ListView<Operand> operands) {
    InlineVector<TensorDesc, 8> descs;
    for (const Operand& operand : operands) descs.push_back(desc(operand));
    return descs;
  };
  const Plan planned =
      cached_plan(op, descs_of(inputs), descs_of(outputs), attributes, is_held_to_product);
  steps_.plan_workspace_size = std::max(steps_.plan_workspace_size, planned.workspace_size());
  add_step({planned}, inputs, outputs);
}

void Call::add_step(Step step, ListView<Operand> inputs, ListView<Operand> outputs) {
  for (const Operand& input : inputs) step.inputs.push_back(input.place);
  for (const Operand& output : outputs) step.outputs.push_back(output.place);
  steps_.all.push_back(std::move(step));
}

// Only now are the shapes known to be sane.
aclOpExecutor* Call::finish() {
  if (steps_.all.size() > 1) steps_.descs.assign(descs_.begin(), descs_.end());
  for (std::size_t i = 0; i < descs_.size(); ++i) {
    Slot& slot = slots_[i];
    if (descs_[i].dtype == DType::none) continue;
    slot.range = range_of(descs_[i], offsets_[i], slot.name);
    if (slot.range.first == slot.range.last) continue;
    slot.element_size = size_of(descs_[i].dtype);
    slot.offset_bytes = offsets_[i] * static_cast<std::int64_t>(slot.element_size);
    check_within_block(slot.storage, slot.range, slot.name);
  }
  return make_executor(launch_function_, std::move(steps_), slots_);
}

Attribute rounding_attribute() { return {"rounding", settings().rounding}; }

}  // namespace normfuse::cann
