#include "prototype/memory_rules.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/fail.h"

namespace normfuse {

MemoryRules::MemoryRules(const CheckedCall& signature, When when) : signature_(signature) {
  const OperatorRules& prototype = signature.rules;
  for (std::size_t i = 0; i < signature.input_descs.size(); ++i) {
    add_operand(signature.input_descs[i], prototype.inputs[i], signature.batched.inputs[i]);
    if (when == When::planning && prototype.inputs[i].layout == Layout::placed_by_kernel)
      operands_.back().size = 0;
  }
  for (std::size_t i = 0; i < signature.output_descs.size(); ++i) {
    add_operand(signature.output_descs[i], prototype.outputs[i], signature.batched.outputs[i]);
    check_output_layout(prototype.outputs[i], signature.output_descs[i]);
  }
}

void MemoryRules::add_operand(const TensorDesc& desc, const PortRules& port, bool has_batch) {
  const Argument argument{signature_.rules.name, port.name};
  if (!is_absent(desc)) check_placement(port, desc.device, argument);
  const ByteSpan span = checked_span(desc, argument);
  const bool can_shrink = has_batch && desc.shape[0] > 1 && span.first != span.last;
  operands_.push_back({span.first, static_cast<std::uintptr_t>(span.last - span.first),
                       size_of(desc.dtype) - 1,
                       can_shrink ? strides_of(desc)[0] * element_size(desc) : 0, is_absent(desc)});
}

void MemoryRules::check_placement(const PortRules& port, Device device,
                                  const Argument& argument) const {
  check_device(device, argument);
  const Device needed = port.is_on_host ? Device() : signature_.on_device;
  if (device != needed) {
    fail(
        ErrorCode::invalid_argument, argument.op, ": ", argument.name, " is on ", device,
        ", but must be on ", needed,
        port.is_on_host ? ", whichever device the call runs on" : ", as the tensors before it are");
  }
  const std::vector<DeviceKind>& served = signature_.rules.devices;
  if (!port.is_on_host && std::ranges::find(served, device.kind) == served.end()) {
    fail(ErrorCode::unsupported, argument.op, ": ", argument.name, " is on ", device,
         ", but the operator has a kernel only for ", join(served, " and "));
  }
}

void MemoryRules::check_output_layout(const PortRules& port, const TensorDesc& desc) const {
  if (is_dense(desc, desc.shape.size()) || count_elements(desc.shape) == 0) return;
  const bool by_rows = port.layout == Layout::dense_rows && !signature_.held_to;
  if (by_rows && signature_.has_layout(port, desc) && has_distinct_elements(desc)) {
    return;
  }
  fail(ErrorCode::invalid_layout, signature_.rules.name, ": ", port.name, " has shape ", desc.shape,
       " and strides ", desc.strides, ", but must ",
       by_rows ? "have dense rows that do not overlap or interleave" : "be contiguous",
       signature_.on_product());
}

void MemoryRules::check_addresses(ListView<const void*> inputs, ListView<void*> outputs,
                                  std::span<const std::byte> workspace,
                                  std::int64_t shortfall) const {
  const auto check_count = [&](const char* side, std::size_t given, std::size_t wanted) {
    if (given == wanted) return;
    fail(ErrorCode::invalid_argument, signature_.rules.name, ": got ", given, " ", side,
         ", but there must be ", wanted);
  };
  check_count("inputs", inputs.size(), signature_.input_descs.size());
  check_count("outputs", outputs.size(), signature_.output_descs.size());
  struct Placed {
    std::uintptr_t first;
    std::uintptr_t last;
    std::size_t operand;
  };
  std::array<Placed, 2 * kMaxPorts + 1> placed;
  std::size_t count = 0;
  const auto place = [&](std::size_t operand, std::uintptr_t first, std::uintptr_t size) {
    if (operand >= inputs.size()) {
      for (std::size_t i = 0; i < count; ++i) {
        if (first < placed[i].last && placed[i].first < first + size) [[unlikely]] {
          check_overlap(placed[i].operand, operand, placed[i].first == first);
        }
      }
    }
    placed[count++] = {first, first + size, operand};
  };

  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    const auto address = reinterpret_cast<std::uintptr_t>(
        i < inputs.size() ? inputs[i] : outputs[i - inputs.size()]);
    if (operand.size == 0) {
      if (operand.is_absent && address != 0) refuse_address(i, address);
      continue;
    }
    if (address == 0 || (address & operand.misalignment_mask) != 0) refuse_address(i, address);
    const std::int64_t unused = shortfall * operand.batch_stride_bytes;
    place(i, address + operand.first_byte - std::min<std::int64_t>(unused, 0),
          operand.size - std::abs(unused));
  }
  if (!workspace.empty()) {
    place(operands_.size(), reinterpret_cast<std::uintptr_t>(workspace.data()), workspace.size());
  }
}

void MemoryRules::check_overlap(std::size_t read, std::size_t written, bool same_address) const {
  const std::size_t output = written - signature_.input_descs.size();
  bool may_be_exactly = false;
  if (output < signature_.output_descs.size()) {
    const std::vector<InputRef>& allowed = signature_.rules.outputs[output].overwritable;
    may_be_exactly = std::ranges::find(allowed, read, &InputRef::index) != allowed.end();
  }
  if (may_be_exactly && same_address &&
      same_placement(signature_.input_descs[read], signature_.output_descs[output])) {
    return;
  }
  fail(ErrorCode::overlap, signature_.rules.name, ": ", name_of_operand(written), " overlaps ",
       name_of_operand(read), ", but must lie apart from it",
       may_be_exactly ? ", or be exactly it (the same address, shape, strides and element size)"
                      : "");
}

void MemoryRules::refuse_address(std::size_t operand, std::uintptr_t address) const {
  const std::string& op = signature_.rules.name;
  if (address == 0) {
    fail(ErrorCode::missing_argument, op, ": ", name_of_operand(operand),
         " has null data, but is not empty");
  }
  if (operands_[operand].is_absent) {
    fail(ErrorCode::invalid_argument, op, ": ", name_of_operand(operand),
         " has data, but was left out by having no dtype");
  }
  const std::uintptr_t mask = operands_[operand].misalignment_mask;
  fail(ErrorCode::invalid_layout, op, ": ", name_of_operand(operand), " has an address of ",
       address & mask, " modulo ", mask + 1, ", but must be aligned to its elements");
}

std::string_view MemoryRules::name_of_operand(std::size_t operand) const {
  const OperatorRules& prototype = signature_.rules;
  if (operand < prototype.inputs.size()) return prototype.inputs[operand].name;
  if (operand == operands_.size()) return "the workspace";
  return prototype.outputs[operand - prototype.inputs.size()].name;
}

}  // namespace normfuse
