#include "aclnn/call.h"

#include <algorithm>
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
  TensorDesc& given = descs_[statistic.slot];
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
  bindings_.slots.push_back(
      {.name = name, .tensor = tensor, .is_output = is_output, .storage = argument.storage});
  descs_.push_back(argument.desc);
  offsets_.push_back(argument.offset);
  return {descs_.size() - 1};
}

void Call::plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
                const Attributes& attributes) {
  const auto bind = [&](ListView<Operand> operands, auto& slots) {
    InlineVector<TensorDesc, kMaxTensors> descs;
    for (const auto [slot] : operands) {
      slots.push_back(slot);
      descs.push_back(slot != Bindings::kNoSlot ? descs_[slot] : TensorDesc{});
    }
    return descs;
  };
  const Plan planned = cached_plan(op, bind(inputs, bindings_.input_slots),
                                   bind(outputs, bindings_.output_slots), attributes);

  // Only now are the shapes known to be sane.
  for (std::size_t i = 0; i < descs_.size(); ++i) {
    Slot& slot = bindings_.slots[i];
    slot.range = range_of(descs_[i], offsets_[i], slot.name);
    if (slot.range.first == slot.range.last) continue;
    slot.offset_bytes = offsets_[i] * static_cast<std::int64_t>(size_of(descs_[i].dtype));
    check_within_block(slot.storage, slot.range, slot.name);
  }
  workspace_size_ = planned.workspace_size();
  executor_ = make_executor(launch_function_, planned, bindings_);
}

Attribute rounding_attribute() { return {"rounding", settings().rounding}; }

}  // namespace normfuse::cann
