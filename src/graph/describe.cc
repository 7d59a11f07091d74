#include "graph/describe.h"

#include <algorithm>

#include "core/layout.h"

namespace normfuse::graph {
namespace {

Source source_of(const Program& program, ValueId value) {
  if (value == kAbsent) return {};
  const Node& node = program.producer(value);
  return {node.name,
          node.output_name(std::ranges::find(node.outputs, value) - node.outputs.begin())};
}

}  // namespace

Schedule describe(const Program& program) {
  Schedule schedule{.output_descs = program.descs(program.outputs), .rewrites = program.rewrites};
  schedule.nodes.reserve(program.order.size());
  for (const NodeId id : program.order) {
    const Node& node = program.nodes[id];
    ScheduledNode& shown = schedule.nodes.emplace_back(
        ScheduledNode{node.name, std::string(node.op()), node.absorbed});
    for (const ValueId input : node.inputs) shown.inputs.push_back(source_of(program, input));
    for (std::size_t port = 0; port < node.outputs.size(); ++port)
      shown.outputs.push_back(
          {std::string(node.output_name(port)), program.desc(node.outputs[port])});
  }
  for (const ValueId output : program.outputs)
    schedule.outputs.push_back(source_of(program, output));
  return schedule;
}

Schedule describe(const Execution& execution) {
  const Program& program = execution.program();
  Schedule schedule = describe(program);
  schedule.workspace_size = execution.workspace_size();
  std::vector<bool> is_output(program.values.size());
  for (const ValueId output : program.outputs) is_output[output] = true;
  for (const NodeId id : program.order) {
    for (const ValueId value : program.nodes[id].outputs) {
      if (!program.nodes[id].computes() || is_output[value]) continue;
      schedule.intermediate_bytes +=
          size_bytes(program.desc(value)) * (1 + program.values[value].readers);
    }
  }
  return schedule;
}

}  // namespace normfuse::graph
