#include "atb/planned_operation.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "acl/capture.h"
#include "acl/streams.h"
#include "atb/status.h"
#include "blocks.h"
#include "normfuse/call.h"
#include "normfuse/elementwise.h"
#include "normfuse/norms.h"
#include "settings.h"
#include "types.h"

namespace normfuse::cann {
namespace {

// Counted from the end of a strided operation's inputs.
constexpr std::size_t kHostInputs = 2;

TensorDesc to_desc(const atb::TensorDesc& desc, std::string_view name) {
  const std::uint64_t rank = desc.shape.dimNum;
  if (rank == 0 || rank > atb::MAX_DIM) {
    refuse(atb::ERROR_INVALID_TENSOR_DIM_NUM, name, " has rank ", rank, ", but must have 1 to 8");
  }
  const Dims shape(std::span(desc.shape.dims, rank));
  if (std::ranges::min(shape) < 0) {
    fail(ErrorCode::invalid_shape, name, " has shape ", shape, ", but no length may be negative");
  }
  return {to_dtype(desc.dtype, name), shape, {}, to_format(desc.format, name)};
}

TensorDesc to_desc(const atb::Tensor& tensor, std::string_view name) {
  return to_desc(tensor.desc, name);
}

std::vector<std::size_t> places_of(const std::vector<std::string_view>& names) {
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < names.size(); ++place) {
    if (!names[place].empty()) places.push_back(place);
  }
  return places;
}

template <class Item>
std::vector<TensorDesc> to_descs(const atb::SVector<Item>& items,
                                 std::vector<std::string_view> names, int count_status) {
  const std::vector<std::size_t> places = places_of(names);
  if (items.size() != places.size()) {
    std::erase(names, "");
    refuse(count_status, "got ", items.size(), " tensors for ", join(names, " and "));
  }
  std::vector<TensorDesc> descs(names.size());
  for (std::size_t i = 0; i < places.size(); ++i)
    descs[places[i]] = to_desc(items[i], names[places[i]]);
  return descs;
}

void check_context(const atb::Context* context) {
  if (context == nullptr) refuse(atb::ERROR_INVALID_CONTEXT_ADDR, "context is null");
  check_stream(context->GetExecuteStream());
}

// Clients set a strided view's dataSize from its shape, so a block that is known has the last word.
void check_range(const atb::Tensor& tensor, const void* address, ByteRange range,
                 std::string_view name) {
  // Setup may come before the memory does, and Execute refuses a null of its own accord.
  if (address == nullptr) return;
  if (!check_within_block(address, range, name) && std::cmp_greater(range.last, tensor.dataSize)) {
    fail(ErrorCode::invalid_layout, name, " reaches byte ", range.last, ", but its dataSize is ",
         tensor.dataSize);
  }
}

void check_workspace(const std::uint8_t* workspace, std::uint64_t size, std::size_t needed) {
  if (needed == 0) return;
  if (workspace == nullptr) refuse(atb::ERROR_INVALID_WORKSPACE_ADDR, "workspace is null");
  if (size < needed)
    fail(ErrorCode::invalid_workspace, "the workspace has ", size, " bytes, but must have ",
         needed);
  check_workspace_within_block(workspace, needed);
}

}  // namespace

PlannedOperation::PlannedOperation(OperationRecipe recipe)
    : recipe_(std::move(recipe)),
      name_(concat(recipe_.op.find("RmsNorm") != std::string::npos ? "RmsNorm" : recipe_.op,
                   "Operation")),
      input_places_(places_of(recipe_.inputs)),
      output_places_(places_of(recipe_.outputs)) {
  // The attributes can be judged before any tensor is known.
  std::vector<TensorDesc> unknown(recipe_.inputs.size(), {DType::float16, {kUnknownRank}});
  if (recipe_.is_strided) {
    for (TensorDesc& host : std::span(unknown).last(kHostInputs)) host.dtype = DType::int32;
  }
  operator_outputs_ = infer(recipe_.op, unknown, recipe_.attributes).size();
}

template <class Item>
PlannedOperation::Translated PlannedOperation::translate_inputs(
    const atb::SVector<Item>& inputs) const {
  Translated call{
      to_descs(inputs, recipe_.inputs, atb::ERROR_INVALID_IN_TENSOR_NUM), {}, recipe_.attributes};
  recipe_.translate(call.inputs, call.attributes);
  return call;
}

PlannedOperation::Translated PlannedOperation::translate(const atb::VariantPack& pack) const {
  Translated call = translate_inputs(pack.inTensors);
  call.outputs = to_descs(pack.outTensors, recipe_.outputs, atb::ERROR_INVALID_TENSOR_NUM);
  call.outputs.resize(operator_outputs_);
  if (recipe_.has_scale_for_each_row &&
      call.outputs[1].shape.size() < std::min(call.inputs[0].shape.size(), kMaxRank))
    call.outputs[1].shape.push_back(1);
  return call;
}

const void* PlannedOperation::address_of_input(const atb::VariantPack& pack,
                                               std::size_t index) const {
  const atb::Tensor& tensor = pack.inTensors[index];
  if (!recipe_.is_strided || index + kHostInputs < input_places_.size()) return tensor.deviceData;
  if (tensor.hostData == nullptr) {
    fail(ErrorCode::missing_argument, recipe_.inputs[index], " has no hostData");
  }
  return tensor.hostData;
}

void PlannedOperation::check_bounds(const atb::VariantPack& pack, const Plan& plan) const {
  const auto input = [&](std::size_t i) {
    return ConstTensorView{address_of_input(pack, i), plan.inputs()[input_places_[i]]};
  };
  // x last, since reading its strides needs the host tensors to have passed.
  for (std::size_t i = input_places_.size(); i-- > 0;) {
    ConstTensorView view = input(i);
    std::int64_t offset = 0;
    if (i == 0 && recipe_.is_strided) {
      const std::size_t last = recipe_.inputs.size() - 1;
      view.desc = detail::strided_view(view, input(last - 1), input(last)).desc;
      std::int32_t given = 0;
      std::memcpy(&given, input(last).data, sizeof given);
      offset = given;
    }
    const std::string_view name = recipe_.inputs[input_places_[i]];
    check_range(pack.inTensors[i], view.data, range_of(view.desc, offset, name), name);
  }
  for (std::size_t i = 0; i < output_places_.size(); ++i) {
    const std::string_view name = recipe_.outputs[output_places_[i]];
    const atb::Tensor& tensor = pack.outTensors[i];
    check_range(tensor, tensor.deviceData, range_of(plan.outputs()[output_places_[i]], 0, name),
                name);
  }
}

atb::Status PlannedOperation::InferShape(const atb::SVector<atb::TensorDesc>& in,
                                         atb::SVector<atb::TensorDesc>& out) const {
  return atb_call("atb::Operation::InferShape", [&] {
    const Translated call = translate_inputs(in);
    const Plan plan(recipe_.op, call.inputs, {}, call.attributes, {.product = settings().product});
    const aclFormat format = in[0].format;
    out.resize(output_places_.size());
    for (std::size_t i = 0; i < out.size(); ++i) {
      const TensorDesc& inferred = plan.outputs()[output_places_[i]];
      out[i] = {to_acl_type(inferred.dtype), format, {{}, inferred.shape.size()}};
      std::ranges::copy(inferred.shape, out[i].shape.dims);
    }
    if (recipe_.has_scale_for_each_row) out[1].shape.dims[--out[1].shape.dimNum] = 0;
  });
}

atb::Status PlannedOperation::Setup(const atb::VariantPack& pack, uint64_t& workspace_size,
                                    atb::Context* context) {
  return atb_call("atb::Operation::Setup", [&] {
    const std::lock_guard lock(mutex_);
    plan_.reset();
    check_context(context);
    const Translated call = translate(pack);
    const Plan plan(recipe_.op, call.inputs, call.outputs, call.attributes,
                    {.product = settings().product});
    check_bounds(pack, plan);
    plan_ = plan;
    workspace_size = plan.workspace_size();
  });
}

atb::Status PlannedOperation::Execute(const atb::VariantPack& pack, uint8_t* workspace,
                                      uint64_t workspace_size, atb::Context* context) {
  return atb_call("atb::Operation::Execute", [&] {
    check_context(context);
    const Plan plan = [&] {
      const std::lock_guard lock(mutex_);
      if (!plan_) refuse(atb::ERROR_INVALID_PARAM, "there has been no successful Setup");
      return *plan_;
    }();
    const Translated call = translate(pack);
    if (!std::ranges::equal(call.inputs, plan.inputs().first(call.inputs.size())) ||
        !std::ranges::equal(call.outputs, plan.outputs())) {
      refuse(atb::ERROR_INVALID_TENSOR_DIM, "the tensors' shapes or dtypes are not those of Setup");
    }
    check_bounds(pack, plan);
    check_workspace(workspace, workspace_size, plan.workspace_size());

    std::vector<const void*> inputs(call.inputs.size());
    std::vector<void*> outputs(call.outputs.size());
    for (std::size_t i = 0; i < input_places_.size(); ++i)
      inputs[input_places_[i]] = address_of_input(pack, i);
    for (std::size_t i = 0; i < output_places_.size(); ++i)
      outputs[output_places_[i]] = pack.outTensors[i].deviceData;
    const Context room{.workspace =
                           std::as_writable_bytes(std::span(workspace, plan.workspace_size()))};
    aclrtStream stream = context->GetExecuteStream();
    if (!is_capturing(stream)) return plan.run(inputs, outputs, room);

    // A recording keeps the host's values, and only the addresses of the rest.
    auto on_host = std::make_shared<std::vector<Tensor>>();
    for (std::size_t i = inputs.size() - (recipe_.is_strided ? kHostInputs : 0); i < inputs.size();
         ++i)
      inputs[i] = on_host->emplace_back(cast({inputs[i], call.inputs[i]}, DType::int32)).data();
    record(stream, [plan, inputs, outputs, room, on_host] { plan.run(inputs, outputs, room); });
  });
}

}  // namespace normfuse::cann

atb::Status atb::DestroyOperation(Operation* operation) {
  delete operation;
  return NO_ERROR;
}
