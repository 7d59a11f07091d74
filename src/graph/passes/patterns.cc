#include "graph/passes/patterns.h"

#include <algorithm>
#include <map>

#include "normfuse/norms.h"
#include "prototype/shape_rules.h"

namespace normfuse::graph {

bool is_arithmetic(const Node& node) { return node.is("Add") || node.is("Sub") || node.is("Mul"); }

bool is_plain_norm(const Node& node) { return node.is("RmsNorm") || node.is("LayerNorm"); }

std::string_view mode_of(const Node& cast) {
  const auto mode = cast.attribute<std::string_view>("mode");
  return mode == "none" ? "rint" : mode;
}

bool is_plain(const Node& cast) {
  return mode_of(cast) == "rint" && !cast.attribute<bool>("saturate");
}

ValueId widened_from(const Program& program, ValueId value) {
  if (program.dtype(value) != DType::float32) return kAbsent;
  const Node& cast = program.producer(value);
  return cast.is("Cast") && is_16_bit_float(program.dtype(cast.inputs[0])) ? cast.inputs[0]
                                                                           : kAbsent;
}

void skip_widening(Program& program, Node& node, std::size_t input) {
  // By default its dtype would follow its inputs'.
  if (is_arithmetic(node)) node.set_attribute("dtype", program.dtype(node.outputs[0]));
  const Node& cast = program.producer(node.inputs[input]);
  program.redirect(node, input, cast.inputs[0]);
  if (cast.is_removed) node.absorb(cast);
}

void set_result_dtype(Program& program, Node& node, DType dtype) {
  program.values[node.outputs[0]].desc.dtype = dtype;
  node.set_attribute("dtype", dtype);
}

void narrow_result(Program& program, Node& node, DType dtype) {
  set_result_dtype(program, node, dtype);
  // In float32 the roundings are all alike, and none has the extra one of `llama`.
  if (node.is("RmsNorm")) node.set_attribute("rounding", Rounding::unfused);
}

Likeness compare_shapes(const Dims& a, const Dims& b) {
  if (has_unknown_rank(a) || has_unknown_rank(b)) return Likeness::unknown;
  if (a.size() != b.size()) return Likeness::different;
  Likeness likeness = Likeness::same;
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (std::min(a[axis], b[axis]) == kUnknownLength && std::max(a[axis], b[axis]) != 1) {
      likeness = Likeness::unknown;
    } else if (a[axis] != b[axis]) {
      return Likeness::different;
    }
  }
  return likeness;
}

std::string_view caveat(Likeness likeness) {
  return likeness == Likeness::unknown ? ", if the shapes agree when they arrive" : "";
}

// The search is bounded, so that a pass stays linear: they are seldom far from a constant.
bool later_inputs_may_need(const Program& program, const Node& node, ValueId output) {
  constexpr int kMostSteps = 64;
  std::vector<ValueId> pending(node.inputs.begin() + 1, node.inputs.end());
  for (int steps = 0; !pending.empty(); ++steps) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == output || steps == kMostSteps) return true;
    if (value == kAbsent) continue;
    const std::vector<ValueId>& inputs = program.producer(value).inputs;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }
  return false;
}

std::vector<Node*> gather_feeders(
    Program& program, Node& sink,
    const std::function<bool(const Node&, std::size_t input)>& is_followed,
    const std::function<bool(const Node&)>& may_join, std::size_t most) {
  std::vector<Node*> members;
  // By position. All of a node's readers come later, so they have been judged when it is.
  std::map<std::size_t, std::size_t> reads_by_members;
  const auto join = [&](Node& node) {
    members.push_back(&node);
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_followed(node, i)) continue;
      const Node& producer = program.producer(node.inputs[i]);
      if (producer.outputs[0] == node.inputs[i]) ++reads_by_members[producer.position];
    }
  };
  join(sink);
  while (!reads_by_members.empty() && members.size() < most) {
    const auto last = reads_by_members.extract(std::prev(reads_by_members.end()));
    Node& node = program.nodes[program.order[last.key()]];
    if (last.mapped() == program.values[node.outputs[0]].readers && may_join(node)) join(node);
  }
  std::ranges::reverse(members);
  return members;
}

}  // namespace normfuse::graph
