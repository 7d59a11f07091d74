#include "prototype/signature.h"

#include <algorithm>

#include "core/layout.h"
#include "prototype/shape_rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// The rules that concern one tensor at a time.
class PortChecker {
 public:
  PortChecker(const Signature& signature, Unknowns unknowns)
      : signature_(signature), op_(signature.prototype.name()), unknowns_(unknowns) {}

  void check_count(std::string_view side, const std::vector<PortRules>& ports,
                   std::size_t given) const {
    if (given != ports.size()) {
      fail(given < ports.size() ? ErrorCode::missing_argument : ErrorCode::invalid_argument, op_,
           ": got ", given, " ", side, ", but it has ", ports.size(), ": ",
           join(names_of(ports), " and "));
    }
  }

  void check(const PortRules& port, const TensorDesc& given) const {
    if (is_absent(given)) {
      if (port.is_optional && given.shape.empty()) return;
      fail(ErrorCode::missing_argument, op_, ": ", port.name, " has no dtype, but ",
           port.is_optional ? "has a shape" : "is required");
    }
    check_dtype(port, given.dtype);
    if (given.format != port.format) {
      fail(ErrorCode::invalid_format, op_, ": ", port.name, " has format ", given.format,
           ", but must have ", port.format, "; only TransData converts formats");
    }
    check_size(port, given);
    const std::size_t rank = given.shape.size();
    if (!has_unknown_rank(given.shape) && (rank < port.min_rank || rank > port.max_rank)) {
      fail(ErrorCode::invalid_shape, op_, ": ", port.name, " has shape ", given.shape,
           ", but must have rank ", port.min_rank, " to ", port.max_rank);
    }
  }

  void check_size(const PortRules& port, const TensorDesc& desc) const {
    check_shape(desc, {op_, port.name}, unknowns_ == Unknowns::allowed);
  }

  DType source_dtype(const PortRules& port) const {
    return signature_.inputs[port.dtype_source->index].dtype;
  }

 private:
  void check_dtype(const PortRules& port, DType dtype) const {
    if (port.dtype_source && dtype == source_dtype(port)) return;
    const std::optional<Product> product = signature_.product;
    const auto* special =
        product ? &port.product_dtypes[static_cast<std::size_t>(*product)] : nullptr;
    const bool is_special = special != nullptr && special->has_value();
    const std::vector<DType>& dtypes = is_special ? **special : port.dtypes;
    if (std::ranges::find(dtypes, dtype) != dtypes.end()) return;
    std::vector<std::string> expected;
    if (port.dtype_source) {
      expected.push_back(concat(source_dtype(port), " (as ", port.dtype_source->name, ")"));
    }
    for (const DType allowed : dtypes) {
      if (!port.dtype_source || allowed != source_dtype(port)) expected.push_back(text_of(allowed));
    }
    fail(ErrorCode::invalid_dtype, op_, ": ", port.name, " has dtype ", dtype, ", but must have ",
         join(expected), is_special ? signature_.on_product() : "");
  }

  const Signature& signature_;
  std::string_view op_;
  Unknowns unknowns_;
};

}  // namespace

std::string Signature::on_product() const { return product ? concat(" on ", *product) : ""; }

Signature::Signature(const Prototype& of, ListView<TensorDesc> given_inputs,
                     ListView<TensorDesc> given_outputs, const Attributes& given_attributes,
                     Unknowns unknowns, std::optional<Product> for_product)
    : prototype(of), product(for_product), attributes(of, given_attributes) {
  if (product && std::ranges::find(of.products(), *product) == of.products().end()) {
    fail(ErrorCode::unsupported, of.name(), " does not exist", on_product(), "; it needs ",
         join(of.products()));
  }
  const PortChecker checker(*this, unknowns);
  checker.check_count("inputs", of.inputs(), given_inputs.size());
  for (const TensorDesc& input : given_inputs) inputs.push_back(input);
  // First those that the others' dtypes follow, so that the message names the one at fault.
  for (const bool follows : {false, true}) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const PortRules& port = of.inputs()[i];
      if (port.dtype_source.has_value() == follows) checker.check(port, inputs[i]);
    }
  }
  match_input_shapes(*this);
  if (of.extra_check() != nullptr) of.extra_check()(*this);

  if (!given_outputs.empty()) checker.check_count("outputs", of.outputs(), given_outputs.size());
  for (const PortRules& port : of.outputs()) {
    if (given_outputs.empty()) {
      const DType dtype = port.dtype_source ? checker.source_dtype(port) : port.dtypes.front();
      checker.check_size(
          port, outputs.push_back(
                    {dtype, shape_by_rule(*this, port), {}, port.format, inputs[0].device}));
    } else {
      const TensorDesc& given = outputs.push_back(given_outputs[outputs.size()]);
      checker.check(port, given);
      if (!is_absent(given)) match_shape_by_rule(*this, port, given.shape);
    }
  }
}

}  // namespace normfuse
