#include "aclnn/call.h"

#include "aclnn/tensors.h"
#include "settings.h"

namespace normfuse::cann {

Call::Operand Call::input(std::string_view name, const aclTensor* tensor) {
  return add(name, required(tensor, name), /*is_output=*/false);
}

Call::Operand Call::output(std::string_view name, const aclTensor* tensor) {
  return add(name, required(tensor, name), /*is_output=*/true);
}

Call::Operand Call::add(std::string_view name, const aclTensor* tensor, bool is_output) {
  const TensorArgument argument = read_tensor(tensor, name);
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
  const Plan planned(op, bind(inputs, bindings_.input_slots), bind(outputs, bindings_.output_slots),
                     attributes, {.product = settings().product});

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
