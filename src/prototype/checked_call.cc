#include "prototype/checked_call.h"

#include <algorithm>

#include "core/layout.h"
#include "prototype/shape_rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// The rules that concern one tensor at a time.
class PortChecker {
 public:
  PortChecker(const CheckedCall& call, Unknowns unknowns)
      : call_(call), op_(call.rules.name), unknowns_(unknowns) {}

  void check_count(std::string_view side, const std::vector<PortRules>& ports,
                   std::size_t given) const {
    if (given != ports.size()) {
      fail(given < ports.size() ? ErrorCode::missing_argument : ErrorCode::invalid_argument, op_,
           ": got ", given, " ", side, ", but it has ", ports.size(), ": ",
           join(names_of(ports), " and "));
    }
  }

  // Also spells out an unknown rank that the port leaves no doubt about.
  void check(const PortRules& port, TensorDesc& desc) const {
    if (is_absent(desc)) {
      if (port.is_optional && desc.shape.empty()) return;
      fail(ErrorCode::missing_argument, op_, ": ", port.name, " has no dtype, but ",
           port.is_optional ? "has a shape" : "is required");
    }
    const std::vector<DType>& dtypes = port.dtypes_on(call_.held_to);
    if (const auto needed = mismatch(port.dtype, dtypes, &TensorDesc::dtype, desc)) {
      fail(ErrorCode::invalid_dtype, op_, ": ", port.name, " has dtype ", desc.dtype,
           ", but must have ", *needed, &dtypes != &port.dtype.allowed ? call_.on_product() : "");
    }
    if (const auto needed = mismatch(port.format, port.format.allowed, &TensorDesc::format, desc)) {
      fail(ErrorCode::invalid_format, op_, ": ", port.name, " has format ", desc.format,
           ", but must have ", *needed, "; only TransData converts formats");
    }
    check_shape(desc, {op_, port.name}, unknowns_ == Unknowns::allowed);
    check_rank(port, desc);
  }

  template <class T>
  T infer(const Choice<T>& choice, T TensorDesc::*member) const {
    if (choice.inferred) return choice.inferred->infer(call_);
    return choice.source ? call_.input_descs[choice.source->index].*member : choice.allowed.front();
  }

  // What a function infers is the only right answer.
  template <class T>
  void check_inferred(const PortRules& port, const Choice<T>& choice, T given,
                      ErrorCode code) const {
    if (!choice.inferred) return;
    if (const T inferred = choice.inferred->infer(call_); given != inferred) {
      fail(code, op_, ": ", port.name,
           code == ErrorCode::invalid_dtype ? " has dtype " : " has format ", given,
           ", but must have ", inferred, " (", choice.inferred->text, ")");
    }
  }

 private:
  // What it would have to be, if it is something else.
  template <class T>
  std::optional<std::string> mismatch(const Choice<T>& choice, const std::vector<T>& allowed,
                                      T TensorDesc::*member, const TensorDesc& desc) const {
    const T* followed =
        choice.source ? &(call_.input_descs[choice.source->index].*member) : nullptr;
    if (followed != nullptr && desc.*member == *followed) return std::nullopt;
    if (std::ranges::find(allowed, desc.*member) != allowed.end()) return std::nullopt;
    std::vector<std::string> expected;
    if (followed != nullptr)
      expected.push_back(concat(*followed, " (as ", choice.source->name, ")"));
    for (const T value : allowed) {
      if (followed == nullptr || value != *followed) expected.push_back(text_of(value));
    }
    return expected.empty() ? "none at all" : join(expected);
  }

  void check_rank(const PortRules& port, TensorDesc& desc) const {
    const std::optional<std::size_t> fixed = rank_of(desc.format);
    const std::size_t least = fixed.value_or(port.min_rank);
    const std::size_t most = fixed.value_or(port.max_rank);
    if (has_unknown_rank(desc.shape)) {
      if (least == most) desc.shape = std::vector(least, kUnknownLength);
    } else if (desc.shape.size() < least || desc.shape.size() > most) {
      fail(ErrorCode::invalid_shape, op_, ": ", port.name, " has shape ", desc.shape,
           ", but must have rank ", least == most ? text_of(least) : concat(least, " to ", most),
           fixed ? concat(" for format ", desc.format) : "");
    }
  }

  const CheckedCall& call_;
  std::string_view op_;
  Unknowns unknowns_;
};

const TensorDesc& find_port(const CheckedCall& call, std::string_view side,
                            const std::vector<PortRules>& ports, std::span<const TensorDesc> descs,
                            std::string_view name) {
  const auto found = std::ranges::find(ports, name, &PortRules::name);
  if (found == ports.end()) {
    call.refuse(ErrorCode::invalid_argument, concat("there is no ", side, " \"", name,
                                                    "\"; it has ", join(names_of(ports), " and ")));
  }
  return descs[found - ports.begin()];
}

// That of the first tensor that has a say.
Device device_of(const CheckedCall& call) {
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const TensorDesc& input = call.input_descs[i];
    if (!is_absent(input) && !call.rules.inputs[i].is_on_host) return input.device;
  }
  const auto* output =
      std::find_if_not(call.output_descs.begin(), call.output_descs.end(), is_absent);
  return output != call.output_descs.end() ? output->device : Device();
}

}  // namespace

CheckedCall::CheckedCall(const OperatorRules& of, ListView<TensorDesc> given_inputs,
                         ListView<TensorDesc> given_outputs, const Attributes& given_attributes,
                         Unknowns unknowns, std::optional<Product> for_product,
                         BatchPorts with_batch)
    : rules(of), held_to(for_product), batched(with_batch), attributes(of, given_attributes) {
  if (held_to && std::ranges::find(of.products, *held_to) == of.products.end()) {
    fail(ErrorCode::unsupported, of.name, " does not exist", on_product(), "; it needs ",
         of.products.empty() ? "no product" : join(of.products));
  }
  const PortChecker checker(*this, unknowns);
  const auto left_off =
      std::span(of.inputs).subspan(std::min(given_inputs.size(), of.inputs.size()));
  if (left_off.empty() || !std::ranges::all_of(left_off, &PortRules::is_optional))
    checker.check_count("inputs", of.inputs, given_inputs.size());
  if (!given_outputs.empty()) checker.check_count("outputs", of.outputs, given_outputs.size());
  for (const TensorDesc& input : given_inputs) input_descs.push_back(input);
  while (input_descs.size() < of.inputs.size()) input_descs.push_back(TensorDesc());
  for (std::size_t i = 0; i < of.outputs.size(); ++i) {
    output_descs.push_back(given_outputs.empty() ? TensorDesc() : given_outputs[i]);
  }
  on_device = device_of(*this);

  // First those that the others' dtypes follow, so that the message names the one at fault.
  for (const bool follows : {false, true}) {
    for (std::size_t i = 0; i < input_descs.size(); ++i) {
      const PortRules& port = of.inputs[i];
      if (port.dtype.source.has_value() == follows) checker.check(port, input_descs[i]);
    }
  }
  match_input_shapes(*this);
  for (const Prototype::Check& check : of.checks) check(*this);
  if (!of.shape_checks.empty() && has_known_ranks(*this)) {
    for (const Prototype::Check& check : of.shape_checks) check(*this);
  }

  for (std::size_t i = 0; i < of.outputs.size(); ++i) {
    const PortRules& port = of.outputs[i];
    TensorDesc& desc = output_descs[i];
    if (port.displaced_by && !is_absent(input_descs[port.displaced_by->index])) {
      if (!is_absent(desc)) {
        fail(ErrorCode::invalid_argument, of.name, ": ", port.name,
             " is given, but there is none with ", port.displaced_by->name);
      }
    } else if (given_outputs.empty()) {
      desc = {checker.infer(port.dtype, &TensorDesc::dtype),
              shape_by_rule(*this, port),
              {},
              checker.infer(port.format, &TensorDesc::format),
              on_device};
    }
    checker.check(port, desc);
    if (given_outputs.empty() || is_absent(desc)) continue;
    checker.check_inferred(port, port.dtype, desc.dtype, ErrorCode::invalid_dtype);
    checker.check_inferred(port, port.format, desc.format, ErrorCode::invalid_format);
    match_shape_by_rule(*this, port, desc.shape);
  }
}

std::string CheckedCall::on_product() const { return held_to ? concat(" on ", *held_to) : ""; }

bool CheckedCall::has_layout(const PortRules& port, const TensorDesc& desc) const {
  if (port.layout == Layout::any_strides || port.layout == Layout::placed_by_kernel) return true;
  const std::size_t rank = desc.shape.size();
  const std::size_t axes = port.layout == Layout::dense_rows ? axes_of_row.value_or(1) : rank;
  return is_dense(desc, std::min(axes, rank)) || count_elements(desc.shape) == 0;
}

std::string_view Signature::op() const noexcept { return CheckedCall::behind(*this).rules.name; }

std::span<const TensorDesc> Signature::inputs() const noexcept {
  return CheckedCall::behind(*this).input_descs;
}

std::span<const TensorDesc> Signature::outputs() const noexcept {
  return CheckedCall::behind(*this).output_descs;
}

const TensorDesc& Signature::input(std::string_view name) const {
  const CheckedCall& call = CheckedCall::behind(*this);
  return find_port(call, "input", call.rules.inputs, inputs(), name);
}

const TensorDesc& Signature::output(std::string_view name) const {
  const CheckedCall& call = CheckedCall::behind(*this);
  return find_port(call, "output", call.rules.outputs, outputs(), name);
}

const Signature::Value& Signature::find_attribute(std::string_view name, std::size_t kind) const {
  return CheckedCall::behind(*this).attributes.get(name, static_cast<AttributeKind>(kind));
}

bool Signature::is_given(std::string_view attribute_name) const {
  return CheckedCall::behind(*this).attributes.is_given(attribute_name);
}

std::optional<std::size_t> Signature::row_axes() const noexcept {
  return CheckedCall::behind(*this).axes_of_row;
}

Device Signature::device() const noexcept { return CheckedCall::behind(*this).on_device; }

std::optional<Product> Signature::product() const noexcept {
  return CheckedCall::behind(*this).held_to;
}

void Signature::refuse(ErrorCode code, std::string_view message) const {
  fail(code, op(), ": ", message);
}

}  // namespace normfuse
