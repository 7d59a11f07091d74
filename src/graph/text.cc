#include "graph/text.h"

#include <utility>

#include "graph/inference.h"

namespace normfuse::detail {
namespace {

using namespace graph;

// `reader()` names the port in a message.
template <class Reader>
ValueId connect(const GraphText& text, Program& program, const Source& source,
                const Reader& reader) {
  const auto found = text.ids.find(source.node);
  if (found == text.ids.end()) {
    fail(ErrorCode::invalid_graph, reader(), " is not connected",
         source.node.empty() ? "" : concat(": there is no node \"", source.node, "\""));
  }
  const Node& node = program.nodes[found->second];
  std::vector<std::string_view> names;
  for (std::size_t port = 0; port < node.outputs.size(); ++port) {
    if (source.output.empty() || source.output == node.output_name(port)) {
      ++program.values[node.outputs[port]].readers;
      return node.outputs[port];
    }
    names.push_back(node.output_name(port));
  }
  fail(ErrorCode::invalid_graph, reader(), " is not connected: ", node.title(), " has no output \"",
       source.output, "\"; it has ", join(names, " and "));
}

void connect_inputs(const GraphText& text, Program& program, Node& node,
                    const std::vector<Source>& sources) {
  for (const PortRules& port : node.rules->inputs) {
    const Source source =
        node.inputs.size() < sources.size() ? sources[node.inputs.size()] : Source();
    if (port.is_optional && source == Source()) {
      node.inputs.push_back(kAbsent);
      continue;
    }
    const auto reader = [&] { return concat(node.title(), ": ", node.op(), ": ", port.name); };
    node.inputs.push_back(connect(text, program, source, reader));
    // Only the caller can know how far the buffer behind such a tensor reaches.
    if (port.layout == Layout::placed_by_kernel &&
        program.producer(node.inputs.back()).kind != NodeKind::input) {
      fail(ErrorCode::invalid_graph, reader(), " comes from \"", source.node,
           "\", but must be an input of the graph, since it is read beyond its shape");
    }
  }
}

}  // namespace

void GraphText::add(Entry entry) {
  if (entry.node.name.empty())
    fail(ErrorCode::invalid_graph, "Graph: a node's name must not be empty (", entry.node.op(),
         ")");
  if (ids.contains(entry.node.name))
    fail(ErrorCode::invalid_graph, entry.node.title(), ": the graph has that name already");
  entries.push_back(std::move(entry));
  try {
    ids.emplace(entries.back().node.name, entries.size() - 1);
  } catch (...) {
    entries.pop_back();
    throw;
  }
}

Program GraphText::link() const {
  if (outputs.empty()) fail(ErrorCode::invalid_graph, "Graph: it has no output");
  Program program;
  program.nodes.reserve(entries.size());
  program.values.reserve(entries.size());
  for (const Entry& entry : entries) {
    const NodeId id = program.nodes.size();
    Node& node = program.nodes.emplace_back(entry.node);
    program.order.push_back(id);
    if (node.kind == NodeKind::input) program.inputs.push_back(program.values.size());
    while (node.outputs.size() < (node.computes() ? node.rules->outputs.size() : 1)) {
      node.outputs.push_back(program.values.size());
      program.values.push_back({entry.desc, id});
    }
  }
  for (NodeId id = 0; id < entries.size(); ++id) {
    Node& node = program.nodes[id];
    if (node.computes()) connect_inputs(*this, program, node, entries[id].sources);
  }
  for (const Source& source : outputs) {
    const auto reader = [&] { return concat("Graph: output ", program.outputs.size()); };
    program.outputs.push_back(connect(*this, program, source, reader));
  }
  program.sort();
  infer_nodes(program, Unknowns::allowed);
  return program;
}

}  // namespace normfuse::detail
