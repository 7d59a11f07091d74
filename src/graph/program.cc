#include "graph/program.h"

#include <algorithm>
#include <utility>

namespace normfuse::graph {
namespace {

struct Visit {
  NodeId node;
  std::size_t next_input = 0;
};

// `path` leads from a reader to what it reads, and its last node reads `start`.
[[noreturn]] void refuse_cycle(const Program& program, const std::vector<Visit>& path,
                               NodeId start) {
  constexpr std::ptrdiff_t kMostShown = 8;
  const auto first = std::ranges::find(path, start, &Visit::node);
  std::string through;
  for (auto visit = first + 1; visit != path.end() && visit - first <= kMostShown; ++visit)
    through +=
        concat(through.empty() ? ", through \"" : ", \"", program.nodes[visit->node].name, "\"");
  fail(ErrorCode::invalid_graph, program.nodes[start].title(), " is in a cycle: it reads itself",
       through, path.end() - first > kMostShown + 1 ? " and more" : "");
}

}  // namespace

std::string_view Node::op() const {
  if (kind == NodeKind::op) return rules->name;
  if (computes()) return kind == NodeKind::chain ? "ElementwiseChain" : "Copy";
  return kind == NodeKind::input ? "Input" : "Constant";
}

std::string_view Node::output_name(std::size_t port) const {
  return kind == NodeKind::op ? std::string_view(rules->outputs[port].name) : "y";
}

std::string Node::title() const {
  return concat(computes()                ? "node"
                : kind == NodeKind::input ? "input"
                                          : "constant",
                " \"", name, "\"");
}

void Node::set_attribute(std::string_view key, const AttributeValue& value) {
  erase_attribute(key);
  attributes.emplace_back(std::string(key), value);
}

void Node::erase_attribute(std::string_view key) {
  std::erase_if(attributes, [&](const Attribute& given) { return given.name == key; });
}

void Node::absorb(const Node& other) {
  absorbed.insert(absorbed.end(), other.absorbed.begin(), other.absorbed.end());
  absorbed.push_back(other.name);
}

const TensorDesc& Program::desc(ValueId value) const {
  static const TensorDesc left_out;
  return value == kAbsent ? left_out : values[value].desc;
}

std::vector<TensorDesc> Program::descs(const std::vector<ValueId>& of) const {
  std::vector<TensorDesc> all;
  all.reserve(of.size());
  for (const ValueId value : of) all.push_back(desc(value));
  return all;
}

bool Program::is_read(const Node& node) const {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId value) { return values[value].readers > 0; });
}

void Program::sort() {
  enum class Mark : std::uint8_t { unseen, on_path, placed };
  std::vector<Mark> marks(nodes.size(), Mark::unseen);
  std::vector<Visit> path;
  const auto enter = [&](NodeId id) {
    if (marks[id] == Mark::on_path) refuse_cycle(*this, path, id);
    if (marks[id] == Mark::placed) return;
    marks[id] = Mark::on_path;
    path.push_back({id});
  };
  for (const NodeId root : std::exchange(order, {})) {
    if (!nodes[root].is_removed) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      Node& node = nodes[visit.node];
      if (visit.next_input < node.inputs.size()) {
        const ValueId input = node.inputs[visit.next_input++];
        if (input != kAbsent) enter(values[input].producer);
        continue;
      }
      marks[visit.node] = Mark::placed;
      node.position = order.size();
      order.push_back(visit.node);
      path.pop_back();
    }
  }
}

void Program::remove(Node& node) {
  node.is_removed = true;
  release(node.inputs);
}

void Program::redirect(Node& node, std::size_t input, ValueId to) {
  ++values[to].readers;
  release({std::exchange(node.inputs[input], to)});
}

void Program::bypass(Node& node, ValueId by) {
  Value& output = values[node.outputs[0]];
  values[by].readers += std::exchange(output.readers, 0);
  output.replacement = by;
  remove(node);
}

void Program::set_outputs(Node& node, std::vector<ValueId> produced) {
  node.outputs = std::move(produced);
  for (const ValueId value : node.outputs) values[value].producer = id_of(node);
}

void Program::follow_replacements(std::vector<ValueId>& read) const {
  for (ValueId& value : read) {
    if (value != kAbsent && values[value].replacement != kAbsent) value = values[value].replacement;
  }
}

void Program::release(std::vector<ValueId> no_longer_read) {
  while (!no_longer_read.empty()) {
    const ValueId value = no_longer_read.back();
    no_longer_read.pop_back();
    if (value == kAbsent || --values[value].readers > 0) continue;
    Node& node = producer(value);
    if (node.kind == NodeKind::input || is_read(node)) continue;
    node.is_removed = true;
    no_longer_read.insert(no_longer_read.end(), node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace normfuse::graph
