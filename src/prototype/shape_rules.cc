#include "prototype/shape_rules.h"

#include <algorithm>

#include "core/layout.h"
#include "support/fail.h"

namespace normfuse {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const CheckedCall& call, const PortRules& port, const Dims& shape,
                         const Parts&... expected) {
  fail(ErrorCode::invalid_shape, call.rules.name, ": ", port.name, " has shape ", shape, ", but ",
       expected...);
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

void match_whole(CheckedCall& call, const PortRules& port, const Dims& shape) {
  Dims& source = call.input_descs[port.shape_source.index].shape;
  if (has_unknown_rank(source)) {
    const PortRules& source_port = call.rules.inputs[port.shape_source.index];
    if (shape.size() >= source_port.min_rank && shape.size() <= source_port.max_rank) {
      source = shape;
      return;
    }
  } else if (shape.size() == source.size() && unify_trailing(source, shape)) {
    return;
  }
  refuse(call, port, shape, port.shape_source.name, " has ", source);
}

// How many axes of these weights lie in front of the row. No Ascend product takes any.
std::size_t broadcast_axes(const CheckedCall& call, const PortRules& port, const Dims& shape) {
  return port.broadcasts && !call.held_to && shape.size() > call.axes_of_row.value_or(kMaxRank)
             ? shape.size() - *call.axes_of_row
             : 0;
}

void match_trailing(CheckedCall& call, const PortRules& port, const Dims& shape) {
  Dims& source = call.input_descs[port.shape_source.index].shape;
  if (has_unknown_rank(source)) return;
  const std::string& source_name = port.shape_source.name;
  if (shape.size() > source.size()) {
    refuse(call, port, shape, source_name, " ", source, " has fewer axes");
  }
  Dims stretched = shape;
  const std::size_t in_front = broadcast_axes(call, port, shape);
  for (std::size_t axis = 0; axis < in_front; ++axis) {
    if (shape[axis] == 1) stretched[axis] = kUnknownLength;
  }
  if (!unify_trailing(source, stretched)) {
    refuse(call, port, shape, source_name, " ", source, " ends in ",
           Dims(std::span(source.end() - shape.size(), source.end())),
           in_front > 0 ? "; an axis in front of the row may also be 1" : "");
  }
}

// Calls `match(port, shape)` for each input with that rule and a known rank.
template <class Match>
void for_each_input(CheckedCall& call, ShapeRule rule, const Match& match) {
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const PortRules& port = call.rules.inputs[i];
    const TensorDesc& input = call.input_descs[i];
    if (port.shape_rule == rule && !is_absent(input) && !has_unknown_rank(input.shape)) {
      match(port, input.shape);
    }
  }
}

bool has_unknowns(const CheckedCall& call) {
  return std::ranges::any_of(call.input_descs, [](const TensorDesc& input) {
    return std::ranges::any_of(input.shape, [](std::int64_t length) { return length < 0; });
  });
}

// After matching, a source knows all that its followers do.
void inform_followers(CheckedCall& call) {
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const PortRules& port = call.rules.inputs[i];
    Dims& shape = call.input_descs[i].shape;
    const Dims& source = call.input_descs[port.shape_source.index].shape;
    if (is_absent(call.input_descs[i]) || has_unknown_rank(source)) continue;
    if (port.shape_rule == ShapeRule::same_as && has_unknown_rank(shape)) shape = source;
    const bool follows =
        port.shape_rule == ShapeRule::same_as || port.shape_rule == ShapeRule::trailing_axes;
    if (follows && !has_unknown_rank(shape) && shape.size() <= source.size() &&
        broadcast_axes(call, port, shape) == 0) {
      unify_trailing(shape, Dims(std::span(source.end() - shape.size(), source.end())));
    }
  }
}

// The weights say how many axes a row has. Without any, an attribute does, or else it is 1.
void find_row_axes(CheckedCall& call, std::size_t rows_input) {
  const std::string& attribute = call.rules.inputs[rows_input].axes_attribute;
  std::string_view decided_by = attribute;
  const bool is_given = !attribute.empty() && call.is_given(attribute);
  if (is_given) call.axes_of_row = call.attribute<std::int64_t>(attribute);
  bool has_weights = false;
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const PortRules& port = call.rules.inputs[i];
    const Dims& shape = call.input_descs[i].shape;
    if (port.shape_rule != ShapeRule::trailing_axes || port.shape_source.index != rows_input ||
        is_absent(call.input_descs[i])) {
      continue;
    }
    has_weights = true;
    if (has_unknown_rank(shape) || (is_given && broadcast_axes(call, port, shape) > 0)) continue;
    if (call.axes_of_row && *call.axes_of_row != shape.size()) {
      refuse(call, port, shape, "must have rank ", *call.axes_of_row, " to agree with ",
             decided_by);
    }
    call.axes_of_row = shape.size();
    decided_by = port.name;
  }
  if (call.axes_of_row || has_weights) return;
  const auto axes = std::ranges::find(call.rules.attributes, attribute, &AttributeRules::name);
  const bool has_default = axes != call.rules.attributes.end() && axes->default_value;
  call.axes_of_row = has_default ? std::get<std::int64_t>(held(*axes->default_value)) : 1;
}

void check_rows(const CheckedCall& call, const PortRules& port, const Dims& shape) {
  if (!call.axes_of_row || has_unknown_rank(shape)) return;
  if (*call.axes_of_row > shape.size()) {
    refuse(call, port, shape, "has too few axes to normalise ", *call.axes_of_row);
  }
  const std::int64_t* row = shape.end() - *call.axes_of_row;
  const bool has_rows = std::all_of(shape.begin(), row, [](auto length) { return length > 0; });
  if (has_rows && std::find(row, shape.end(), 0) != shape.end()) {
    refuse(call, port, shape, "its rows must not be empty");
  }
}

}  // namespace

bool has_known_ranks(const CheckedCall& call) {
  return std::ranges::none_of(call.input_descs, has_unknown_rank, &TensorDesc::shape);
}

void match_input_shapes(CheckedCall& call) {
  // What one input tells may have to travel along a chain of rules, a link per round.
  for (std::size_t rounds = has_unknowns(call) ? call.input_descs.size() : 1; rounds > 0;
       --rounds) {
    for_each_input(call, ShapeRule::same_as, [&](const PortRules& port, const Dims& shape) {
      match_whole(call, port, shape);
    });
    if (call.rules.rows_input) find_row_axes(call, *call.rules.rows_input);
    for_each_input(call, ShapeRule::trailing_axes, [&](const PortRules& port, const Dims& shape) {
      match_trailing(call, port, shape);
    });
    if (rounds > 1) inform_followers(call);
  }
  if (!call.rules.rows_input) return;

  const PortRules& rows = call.rules.inputs[*call.rules.rows_input];
  const Dims& rows_shape = call.input_descs[*call.rules.rows_input].shape;
  for_each_input(call, ShapeRule::row_or_whole, [&](const PortRules& port, const Dims& shape) {
    match_trailing(call, port, shape);
    if (call.axes_of_row && !has_unknown_rank(rows_shape) && shape.size() != call.axes_of_row &&
        shape.size() != rows_shape.size()) {
      refuse(call, port, shape, "must have the shape of ", rows.name, " or of one row of it");
    }
  });
  check_rows(call, rows, rows_shape);
  for_each_input(call, ShapeRule::one_per_row, [&](const PortRules& port, const Dims& shape) {
    match_shape_by_rule(call, port, shape);
  });
}

Dims shape_by_rule(const CheckedCall& call, const PortRules& port) {
  if (port.shape_rule == ShapeRule::inferred) {
    return has_known_ranks(call) ? port.inferred_shape.infer(call) : Dims{kUnknownRank};
  }
  Dims shape = call.input_descs[port.shape_source.index].shape;
  if (port.shape_rule == ShapeRule::same_as || has_unknown_rank(shape)) return shape;
  if (port.shape_rule == ShapeRule::trailing_axes) {
    if (!call.axes_of_row) return {kUnknownRank};
    for (std::size_t i = 0; port.broadcasts && i < call.input_descs.size(); ++i) {
      const Dims& weights = call.input_descs[i].shape;
      if (call.rules.inputs[i].broadcasts &&
          (has_unknown_rank(weights) || weights.size() > *call.axes_of_row))
        return weights;
    }
    return Dims(std::span(shape.end() - *call.axes_of_row, shape.end()));
  }
  const std::size_t leading = shape.size() - call.axes_of_row.value_or(1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= leading) shape[axis] = 1;
    // Any other axis may or may not belong to the row.
    if (!call.axes_of_row && shape[axis] != 1) shape[axis] = kUnknownLength;
  }
  return shape;
}

void match_shape_by_rule(const CheckedCall& call, const PortRules& port, const Dims& given) {
  const Dims expected = shape_by_rule(call, port);
  if (has_unknown_rank(expected) || std::ranges::equal(given, expected, may_be_equal)) return;
  if (port.shape_rule == ShapeRule::inferred) {
    refuse(call, port, given, "must have ", expected, " (", port.inferred_shape.text, ")");
  }
  refuse(call, port, given, "must have ", expected, " for ", port.shape_source.name, " ",
         call.input_descs[port.shape_source.index].shape);
}

}  // namespace normfuse
