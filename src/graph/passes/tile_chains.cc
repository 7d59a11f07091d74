// Tier B: elementwise nodes whose results only pass to each other become one, which keeps those
// results in L1. Each still rounds as it did.
#include <algorithm>

#include "cpu/elementwise/tile_chain.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace normfuse::graph {
namespace {

constexpr std::size_t kMostNodes = cpu::TileChain::kMostInputs - 1;

bool is_elementwise(const Node& node) { return node.is("Cast") || is_arithmetic(node); }

Likeness compare_results(const Program& program, const Node& a, const Node& b) {
  return compare_shapes(program.desc(a.outputs[0]).shape, program.desc(b.outputs[0]).shape);
}

// What the members read from outside, each once.
std::vector<ValueId> inputs_of(const std::vector<Node*>& members) {
  std::vector<ValueId> inputs;
  for (const Node* member : members) {
    for (const ValueId input : member->inputs) {
      const auto makes_it = [&](const Node* other) { return other->outputs[0] == input; };
      if (std::ranges::none_of(members, makes_it) && std::ranges::count(inputs, input) == 0)
        inputs.push_back(input);
    }
  }
  return inputs;
}

void report_those_left(const Program& program, const std::vector<Node*>& members,
                       const PassContext& context) {
  const Node& sink = *members.back();
  for (const ValueId input : inputs_of(members)) {
    const Node& left = program.producer(input);
    if (!is_elementwise(left)) continue;
    context.refused({&left, &sink}, compare_results(program, left, sink) == Likeness::different
                                        ? "its result is broadcast, so tiles would repeat its work"
                                    : members.size() == kMostNodes
                                        ? "the chain is as long as one can be"
                                        : "something else reads its result");
  }
}

// The sink's place goes to the chain, and the sink itself joins the removed nodes.
void make_chain(Program& program, const std::vector<Node*>& members, std::vector<Node>& moved) {
  Node& sink = *members.back();
  Node chain{.name = sink.name,
             .kind = NodeKind::chain,
             .inputs = inputs_of(members),
             .outputs = sink.outputs,
             .position = sink.position};
  for (Node* member : members) {
    for (const ValueId input : member->inputs) --program.values[input].readers;
    member->is_removed = true;
    chain.absorb(*member);
    chain.members.push_back(member != &sink ? program.id_of(*member)
                                            : program.nodes.size() + moved.size());
  }
  for (const ValueId input : chain.inputs) ++program.values[input].readers;
  std::erase(chain.absorbed, chain.name);
  moved.push_back(std::exchange(sink, std::move(chain)));
}

}  // namespace

void tile_chains(Program& program, const PassContext& context) {
  std::vector<Node> moved;
  // From the end, so that each chain grows as far back as it can.
  for (auto id = program.order.rbegin(); id != program.order.rend(); ++id) {
    Node& sink = program.nodes[*id];
    if (sink.is_removed || !is_elementwise(sink)) continue;
    Likeness least_alike = Likeness::same;
    const auto may_join = [&](const Node& node) {
      const Likeness likeness = compare_results(program, node, sink);
      if (!is_elementwise(node) || likeness == Likeness::different) return false;
      least_alike = std::min(least_alike, likeness);
      return true;
    };
    const std::vector<Node*> members = gather_feeders(
        program, sink, [](const Node&, std::size_t) { return true; }, may_join, kMostNodes);
    report_those_left(program, members, context);
    if (members.size() == 1) continue;
    context.applied({members.begin(), members.end()}, "they run together, a tile at a time",
                    caveat(least_alike));
    make_chain(program, members, moved);
  }
  std::ranges::move(moved, std::back_inserter(program.nodes));
}

}  // namespace normfuse::graph
