#include "prototype/signature.h"

#include <algorithm>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

bool has_unknown_rank(const Dims& shape) { return shape.size() == 1 && shape[0] == kUnknownRank; }

// Matches `part` with the last axes of `whole`, and fills the unknown lengths of `whole` from it.
bool unify_trailing(Dims& whole, const Dims& part) {
  if (part.size() > whole.size()) return false;
  const std::size_t first = whole.size() - part.size();
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    const std::int64_t length = whole[first + axis];
    if (length != part[axis] && length != kUnknownLength && part[axis] != kUnknownLength) {
      return false;
    }
  }
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    whole[first + axis] = std::max(whole[first + axis], part[axis]);
  }
  return true;
}

// Applies one prototype's rules to one call, port by port.
class Checker {
 public:
  Checker(Signature& signature, Unknowns unknowns)
      : signature_(signature), op_(signature.prototype.name()), unknowns_(unknowns) {}

  void check_count(std::string_view side, const std::vector<PortRules>& ports,
                   std::size_t given) const {
    if (given != ports.size()) {
      fail(given < ports.size() ? ErrorCode::missing_argument : ErrorCode::invalid_argument, op_,
           ": got ", given, " ", side, ", but it has ", ports.size(), ": ",
           join(names_of(ports), " and "));
    }
  }

  void add_input(const PortRules& port, const TensorDesc& given) {
    check_alone(port, given);
    if (port.shape_rule == ShapeRule::same_as) match_whole(port, given.shape);
    if (port.shape_rule == ShapeRule::trailing_axes) match_trailing(port, given.shape);
    signature_.inputs.push_back(given);
  }

  void add_inferred_output(const PortRules& port) {
    const DType dtype = port.dtype_source ? source_dtype(port) : port.dtypes.front();
    const TensorDesc& inferred = signature_.outputs.push_back(
        {dtype, inferred_shape(port), {}, port.format, signature_.inputs[0].device});
    check_shape(inferred, {op_, port.name}, unknowns_ == Unknowns::allowed);
  }

  void add_given_output(const PortRules& port, const TensorDesc& given) {
    check_alone(port, given);
    const Dims expected = inferred_shape(port);
    if (given.shape != expected) {
      refuse_shape(port, given.shape, "must have ", expected, " for ", port.shape_source.name, " ",
                   source_shape(port));
    }
    signature_.outputs.push_back(given);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse_shape(const PortRules& port, const Dims& shape,
                                 const Parts&... expected) const {
    fail(ErrorCode::invalid_shape, op_, ": ", port.name, " has shape ", shape, ", but ",
         expected...);
  }

  Dims& source_shape(const PortRules& port) const {
    return signature_.inputs[port.shape_source.index].shape;
  }
  DType source_dtype(const PortRules& port) const {
    return signature_.inputs[port.dtype_source->index].dtype;
  }

  void check_alone(const PortRules& port, const TensorDesc& given) const {
    if (is_absent(given)) {
      fail(ErrorCode::missing_argument, op_, ": ", port.name, " has no dtype, but is required");
    }
    check_dtype(port, given.dtype);
    if (given.format != port.format) {
      fail(ErrorCode::invalid_format, op_, ": ", port.name, " has format ", given.format,
           ", but must have ", port.format, "; only TransData converts formats");
    }
    check_shape(given, {op_, port.name}, unknowns_ == Unknowns::allowed);
    const std::size_t rank = given.shape.size();
    if (!has_unknown_rank(given.shape) && (rank < port.min_rank || rank > port.max_rank)) {
      refuse_shape(port, given.shape, "must have rank ", port.min_rank, " to ", port.max_rank);
    }
  }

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
    for (const DType allowed : dtypes) expected.push_back(text_of(allowed));
    fail(ErrorCode::invalid_dtype, op_, ": ", port.name, " has dtype ", dtype, ", but must have ",
         join(expected), is_special ? signature_.on_product() : "");
  }

  void match_whole(const PortRules& port, const Dims& shape) const {
    Dims& source = source_shape(port);
    if (has_unknown_rank(shape)) return;
    if (has_unknown_rank(source)) {
      const PortRules& source_port = signature_.prototype.inputs()[port.shape_source.index];
      if (shape.size() >= source_port.min_rank && shape.size() <= source_port.max_rank) {
        source = shape;
        return;
      }
    } else if (shape.size() == source.size() && unify_trailing(source, shape)) {
      return;
    }
    refuse_shape(port, shape, port.shape_source.name, " has ", source);
  }

  void match_trailing(const PortRules& port, const Dims& shape) {
    if (has_unknown_rank(shape)) return;
    signature_.row_axes = shape.size();
    Dims& source = source_shape(port);
    if (has_unknown_rank(source)) return;
    const std::string& source_name = port.shape_source.name;
    if (shape.size() > source.size()) {
      refuse_shape(port, shape, source_name, " ", source, " has fewer axes");
    }
    const std::int64_t* row = source.end() - shape.size();
    if (!unify_trailing(source, shape)) {
      refuse_shape(port, shape, source_name, " ", source, " ends in ",
                   Dims(std::span(row, source.end())));
    }
    const bool has_rows = std::all_of(source.begin(), row, [](auto length) { return length > 0; });
    if (has_rows && std::find(row, source.end(), 0) != source.end()) {
      refuse_shape(port, shape, "the rows of ", source_name, " ", source, " must not be empty");
    }
  }

  Dims inferred_shape(const PortRules& port) const {
    Dims shape = source_shape(port);
    if (port.shape_rule != ShapeRule::one_per_row || has_unknown_rank(shape)) return shape;
    const std::size_t leading = shape.size() - signature_.row_axes.value_or(1);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis >= leading) shape[axis] = 1;
      // Any other axis may or may not belong to the row.
      if (!signature_.row_axes && shape[axis] != 1) shape[axis] = kUnknownLength;
    }
    return shape;
  }

  Signature& signature_;
  std::string_view op_;
  Unknowns unknowns_;
};

}  // namespace

std::string Signature::on_product() const { return product ? concat(" on ", *product) : ""; }

Signature::Signature(const Prototype& of, ListView<TensorDesc> given_inputs,
                     ListView<TensorDesc> given_outputs, const Attributes& given_attributes,
                     Unknowns unknowns, std::optional<Product> for_product)
    : prototype(of), product(for_product), attributes(of, given_attributes) {
  Checker checker(*this, unknowns);
  checker.check_count("inputs", of.inputs(), given_inputs.size());
  for (const PortRules& port : of.inputs()) checker.add_input(port, given_inputs[inputs.size()]);
  if (given_outputs.empty()) {
    for (const PortRules& port : of.outputs()) checker.add_inferred_output(port);
    return;
  }
  checker.check_count("outputs", of.outputs(), given_outputs.size());
  for (const PortRules& port : of.outputs()) {
    checker.add_given_output(port, given_outputs[outputs.size()]);
  }
}

}  // namespace normfuse
