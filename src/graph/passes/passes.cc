#include "graph/passes/passes.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "support/allocating.h"

namespace normfuse {
namespace graph {
namespace {

struct PassEntry {
  Pass pass;
  std::string_view name;
  std::string_view tier;
  void (*run)(Program&, const PassContext&);
};

// Folding comes before fusion, since it can turn an Add among casts into one that fuses. Chains
// come last, and take what is left.
constexpr std::array kPasses{
    PassEntry{Pass::dead_nodes, "dead_nodes", "", remove_dead_nodes},
    PassEntry{Pass::trans_data_pairs, "trans_data_pairs", "", remove_trans_data_pairs},
    PassEntry{Pass::remove_casts, "remove_casts", "A", remove_casts},
    PassEntry{Pass::narrow_chains, "narrow_chains", "A", narrow_chains},
    PassEntry{Pass::merge_casts, "merge_casts", "B", merge_casts},
    PassEntry{Pass::fold_casts, "fold_casts", "C", fold_casts},
    PassEntry{Pass::fuse_norms, "fuse_norms", "", fuse_norms},
    PassEntry{Pass::fuse_quantize, "fuse_quantize", "", fuse_quantize},
    PassEntry{Pass::tile_chains, "tile_chains", "B", tile_chains}};

const PassEntry& entry_of(Pass pass) {
  static constexpr PassEntry kInvalid{{}, "invalid", "", nullptr};
  const auto* found = std::ranges::find(kPasses, pass, &PassEntry::pass);
  return found != kPasses.end() ? *found : kInvalid;
}

// Nodes write their results straight into the outputs, so a feed, a constant or a repeat needs one.
void copy_outputs_without_writer(Program& program) {
  std::vector<bool> is_taken(program.values.size());
  std::unordered_set<std::string> names;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    const ValueId value = program.outputs[i];
    const bool has_writer = program.producer(value).computes() && !is_taken[value];
    is_taken[value] = true;
    if (has_writer) continue;
    for (NodeId id = names.size(); id < program.nodes.size(); ++id)
      names.insert(program.nodes[id].name);
    std::string name = concat("output ", i);
    while (names.contains(name)) name += '\'';
    const TensorDesc& source = program.desc(value);
    const TensorDesc desc{source.dtype, source.shape, {}, source.format, source.device};
    program.outputs[i] = program.values.size();
    program.values.push_back({desc, program.nodes.size(), 1});
    program.order.push_back(program.nodes.size());
    program.nodes.push_back({.name = std::move(name),
                             .kind = NodeKind::copy,
                             .inputs = {value},
                             .outputs = {program.outputs[i]}});
  }
}

void leave_out_unread_outputs(Program& program) {
  program.sweep([&](const Node& node) {
    if (node.kind != NodeKind::op || !program.is_read(node)) return;
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      Value& value = program.values[node.outputs[port]];
      if (value.readers == 0 && node.rules->outputs[port].is_optional) value.desc = {};
    }
  });
}

}  // namespace

void PassContext::report(bool is_applied, const Nodes& nodes, std::string text) const {
  Rewrite& rewrite =
      program_.rewrites.emplace_back(Rewrite{pass_, is_applied, {}, std::move(text)});
  rewrite.nodes.reserve(nodes.size());
  for (const Node* node : nodes) rewrite.nodes.push_back(node->name);
}

Program optimise(Program program, const CompileOptions& options) {
  for (const PassEntry& entry : kPasses) {
    if (std::ranges::find(options.skip, entry.pass) == options.skip.end())
      entry.run(program, {program, entry.pass, options.allow_precision_change});
  }
  std::erase_if(program.order, [&](NodeId id) { return program.nodes[id].is_removed; });
  copy_outputs_without_writer(program);
  leave_out_unread_outputs(program);
  return program;
}

std::string_view tier_of(Pass pass) { return entry_of(pass).tier; }

}  // namespace graph

std::string_view name_of(Pass pass) noexcept { return graph::entry_of(pass).name; }

std::vector<Pass> passes() {
  return allocating("passes", [] {
    std::vector<Pass> all(graph::kPasses.size());
    std::ranges::transform(graph::kPasses, all.begin(), &graph::PassEntry::pass);
    return all;
  });
}

}  // namespace normfuse
