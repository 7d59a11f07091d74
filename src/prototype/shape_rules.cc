#include "prototype/shape_rules.h"

#include <algorithm>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Signature& call, const PortRules& port, const Dims& shape,
                         const Parts&... expected) {
  fail(ErrorCode::invalid_shape, call.prototype.name(), ": ", port.name, " has shape ", shape,
       ", but ", expected...);
}

bool may_be_equal(std::int64_t a, std::int64_t b) {
  return a == b || a == kUnknownLength || b == kUnknownLength;
}

// Matches `part` with the last axes of `whole`, and fills the unknown lengths of `whole` from it.
bool unify_trailing(Dims& whole, const Dims& part) {
  if (part.size() > whole.size()) return false;
  const std::size_t first = whole.size() - part.size();
  if (!std::equal(part.begin(), part.end(), whole.begin() + first, may_be_equal)) return false;
  for (std::size_t axis = 0; axis < part.size(); ++axis) {
    whole[first + axis] = std::max(whole[first + axis], part[axis]);
  }
  return true;
}

void match_whole(Signature& call, const PortRules& port, const Dims& shape) {
  Dims& source = call.inputs[port.shape_source.index].shape;
  if (has_unknown_rank(source)) {
    const PortRules& source_port = call.prototype.inputs()[port.shape_source.index];
    if (shape.size() >= source_port.min_rank && shape.size() <= source_port.max_rank) {
      source = shape;
      return;
    }
  } else if (shape.size() == source.size() && unify_trailing(source, shape)) {
    return;
  }
  refuse(call, port, shape, port.shape_source.name, " has ", source);
}

void match_trailing(Signature& call, const PortRules& port, const Dims& shape) {
  Dims& source = call.inputs[port.shape_source.index].shape;
  if (has_unknown_rank(source)) return;
  const std::string& source_name = port.shape_source.name;
  if (shape.size() > source.size()) {
    refuse(call, port, shape, source_name, " ", source, " has fewer axes");
  }
  if (!unify_trailing(source, shape)) {
    refuse(call, port, shape, source_name, " ", source, " ends in ",
           Dims(std::span(source.end() - shape.size(), source.end())));
  }
}

// Calls `match(port, shape)` for each input with that rule and a known rank.
template <class Match>
void for_each_input(Signature& call, ShapeRule rule, const Match& match) {
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const PortRules& port = call.prototype.inputs()[i];
    const TensorDesc& input = call.inputs[i];
    if (port.shape_rule == rule && !is_absent(input) && !has_unknown_rank(input.shape)) {
      match(port, input.shape);
    }
  }
}

// The weights say how many axes a row has. Without any, the attribute `axes` does, or else it is 1.
void find_row_axes(Signature& call) {
  const std::optional<std::int64_t> given = call.attributes.given_integer("axes");
  std::string_view decided_by = "axes";
  if (given) call.row_axes = *given;
  for_each_input(call, ShapeRule::trailing_axes, [&](const PortRules& port, const Dims& shape) {
    if (call.row_axes && *call.row_axes != shape.size()) {
      refuse(call, port, shape, "must have rank ", *call.row_axes, " to agree with ", decided_by);
    }
    match_trailing(call, port, shape);
    call.row_axes = shape.size();
    decided_by = port.name;
  });
  for (std::size_t i = 0; i < call.inputs.size() && !call.row_axes; ++i) {
    const bool is_weight = call.prototype.inputs()[i].shape_rule == ShapeRule::trailing_axes;
    if (is_weight && !is_absent(call.inputs[i])) return;
  }
  if (!call.row_axes) call.row_axes = 1;
}

void check_rows(const Signature& call, const PortRules& port, const Dims& shape) {
  if (!call.row_axes || has_unknown_rank(shape)) return;
  if (*call.row_axes > shape.size()) {
    refuse(call, port, shape, "has too few axes to normalise ", *call.row_axes);
  }
  const std::int64_t* row = shape.end() - *call.row_axes;
  const bool has_rows = std::all_of(shape.begin(), row, [](auto length) { return length > 0; });
  if (has_rows && std::find(row, shape.end(), 0) != shape.end()) {
    refuse(call, port, shape, "its rows must not be empty");
  }
}

}  // namespace

void match_input_shapes(Signature& call) {
  for_each_input(call, ShapeRule::same_as,
                 [&](const PortRules& port, const Dims& shape) { match_whole(call, port, shape); });
  const std::vector<PortRules>& ports = call.prototype.inputs();
  const auto rows = std::ranges::find(ports, true, &PortRules::is_in_rows);
  if (rows == ports.end()) return;
  const Dims& rows_shape = call.inputs[rows - ports.begin()].shape;

  find_row_axes(call);
  for_each_input(call, ShapeRule::row_or_whole, [&](const PortRules& port, const Dims& shape) {
    match_trailing(call, port, shape);
    if (call.row_axes && !has_unknown_rank(rows_shape) && shape.size() != call.row_axes &&
        shape.size() != rows_shape.size()) {
      refuse(call, port, shape, "must have the shape of ", rows->name, " or of one row of it");
    }
  });
  check_rows(call, *rows, rows_shape);
  for_each_input(call, ShapeRule::one_per_row, [&](const PortRules& port, const Dims& shape) {
    match_shape_by_rule(call, port, shape);
  });
}

Dims shape_by_rule(const Signature& call, const PortRules& port) {
  Dims shape = call.inputs[port.shape_source.index].shape;
  if (port.shape_rule == ShapeRule::same_as || has_unknown_rank(shape)) return shape;
  if (port.shape_rule == ShapeRule::trailing_axes) {
    if (!call.row_axes) return {kUnknownRank};
    return Dims(std::span(shape.end() - *call.row_axes, shape.end()));
  }
  const std::size_t leading = shape.size() - call.row_axes.value_or(1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= leading) shape[axis] = 1;
    // Any other axis may or may not belong to the row.
    if (!call.row_axes && shape[axis] != 1) shape[axis] = kUnknownLength;
  }
  return shape;
}

void match_shape_by_rule(const Signature& call, const PortRules& port, const Dims& given) {
  const Dims expected = shape_by_rule(call, port);
  if (!has_unknown_rank(expected) && !std::ranges::equal(given, expected, may_be_equal)) {
    refuse(call, port, given, "must have ", expected, " for ", port.shape_source.name, " ",
           call.inputs[port.shape_source.index].shape);
  }
}

}  // namespace normfuse
