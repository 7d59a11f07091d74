// Tier A: what is computed in float32 between a widening and a narrowing is computed in 16 bits.
// Each node then rounds its result, while its own arithmetic and sums stay in float32.
#include <algorithm>
#include <unordered_set>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace normfuse::graph {
namespace {

// A norm's weights have no say in its dtype.
bool sets_dtype(const Node& node, std::size_t input) { return input == 0 || is_arithmetic(node); }

bool is_widened(const Program& program, ValueId value, DType from) {
  return program.dtype(widened_from(program, value)) == from;
}

// The nodes between widenings and `narrowing`. Work on float32 weights alone is no part of it.
std::vector<Node*> find_chain(Program& program, Node& narrowing) {
  const DType dtype = program.dtype(narrowing.outputs[0]);
  const auto may_join = [&](const Node& node) {
    return (is_arithmetic(node) || is_plain_norm(node)) &&
           program.dtype(node.outputs[0]) == DType::float32;
  };
  std::vector<Node*> chain;
  std::unordered_set<ValueId> results;
  for (Node* node : gather_feeders(program, narrowing, sets_dtype, may_join)) {
    for (std::size_t i = 0; node != &narrowing && i < node->inputs.size(); ++i) {
      const ValueId input = node->inputs[i];
      if (sets_dtype(*node, i) && (results.contains(input) || is_widened(program, input, dtype))) {
        chain.push_back(node);
        results.insert(node->outputs[0]);
        break;
      }
    }
  }
  return chain;
}

}  // namespace

void narrow_chains(Program& program, const PassContext& context) {
  program.sweep([&](Node& narrowing) {
    if (!narrowing.is("Cast")) return;
    const DType dtype = program.dtype(narrowing.outputs[0]);
    if (!is_16_bit_float(dtype)) return;
    const std::vector<Node*> chain = find_chain(program, narrowing);
    if (chain.empty()) return;
    // That is no refusal, since fold_casts does the same and changes no bit.
    if (chain.size() == 1 && is_arithmetic(*chain[0]) && !context.allows_precision_change()) return;
    PassContext::Nodes named;
    std::unordered_set<ValueId> widenings;
    for (const Node* node : chain) {
      for (const ValueId input : node->inputs) {
        if (is_widened(program, input, dtype) && widenings.insert(input).second)
          named.push_back(&program.producer(input));
      }
      named.push_back(node);
    }
    named.push_back(&narrowing);
    if (!is_plain(narrowing))
      return context.refused(named, "the last cast does more than round to nearest");
    if (!context.allows_precision_change()) {
      return context.refused(named, "each node would work on ", dtype,
                             ", and allow_precision_change is off");
    }
    context.applied(named, "the casts are removed, and each node rounds to ", dtype);
    for (Node* node : chain) {
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (widenings.contains(node->inputs[i])) skip_widening(program, *node, i);
      }
      narrow_result(program, *node, dtype);
    }
    chain.back()->absorb(narrowing);
    program.bypass(narrowing, narrowing.inputs[0]);
  });
}

}  // namespace normfuse::graph
