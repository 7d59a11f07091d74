#include "api/batch_plans.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "api/context.h"
#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

bool has_batch(const TensorDesc& desc) {
  return !desc.shape.empty() && desc.shape[0] == kUnknownLength;
}

std::vector<TensorDesc> with_batch(std::span<const TensorDesc> descs, std::int64_t batch) {
  std::vector<TensorDesc> known(descs.begin(), descs.end());
  for (TensorDesc& desc : known) {
    if (has_batch(desc)) desc.shape[0] = batch;
  }
  return known;
}

std::bitset<kMaxPorts> find_batches(const CheckedCall& call, const std::vector<PortRules>& ports,
                                    std::span<const TensorDesc> descs) {
  std::bitset<kMaxPorts> found;
  for (std::size_t i = 0; i < descs.size(); ++i) {
    const Dims& shape = descs[i].shape;
    found[i] = has_batch(descs[i]);
    if (std::any_of(shape.begin() + int(found[i]), shape.end(), [](auto n) { return n < 0; })) {
      call.refuse(ErrorCode::invalid_shape, concat(ports[i].name, " has shape ", shape,
                                                   ", but only its first length can be the batch"));
    }
  }
  return found;
}

}  // namespace

BatchPlans::BatchPlans(const OperatorRules& rules, ListView<TensorDesc> inputs,
                       ListView<TensorDesc> outputs, const Attributes& attributes,
                       const PlanOptions& options)
    : call_(rules, inputs, outputs, attributes, Unknowns::allowed, options.product),
      max_batch_(options.max_batch) {
  const BatchPorts batched{find_batches(call_, rules.inputs, inputs),
                           find_batches(call_, rules.outputs, call_.outputs())};
  if (batched.inputs.none()) {
    call_.refuse(ErrorCode::invalid_shape,
                 "max_batch is set, but no input has -1 as its first length, to mark the batch");
  }
  do {
    const std::int64_t batch = batch_of_plan(plans_.size());
    try {
      plans_.emplace_back(rules, with_batch(inputs, batch), with_batch(call_.outputs(), batch),
                          attributes, options, batched);
    } catch (const Error& error) {
      fail(error.code(), error.what(), " (with ", batch,
           " in place of -1, for a batch of that size)");
    }
    workspace_size_ = std::max(workspace_size_, plans_.back().workspace_size());
  } while (batch_of_plan(plans_.size() - 1) < max_batch_);
}

std::int64_t BatchPlans::batch_of_plan(std::size_t index) const {
  return std::min((std::int64_t{1} << index) / 2, max_batch_);
}

void BatchPlans::run(std::int64_t batch, ListView<const void*> inputs, ListView<void*> outputs,
                     const Context& context) const {
  if (batch < 0 || batch > max_batch_) {
    fail(ErrorCode::invalid_shape, call_.op(), ": the batch is ", batch, ", but must be 0 to ",
         max_batch_);
  }
  // Now, and not only once a large batch comes.
  check_context(context, call_.on_device.kind, workspace_size_, call_.op());
  const std::size_t index = batch == 0 ? 0 : 1 + std::bit_width(std::uint64_t(batch - 1));
  plans_[index].run({batch, batch_of_plan(index)}, inputs, outputs, context);
}

}  // namespace normfuse
