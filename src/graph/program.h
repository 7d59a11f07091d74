// A graph as the passes see it. They look only from a node back to its inputs, so a count of
// readers is enough, and every edit takes constant time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/graph.h"
#include "prototype/attribute_values.h"
#include "support/fail.h"

namespace normfuse::graph {

using NodeId = std::size_t;
using ValueId = std::size_t;

/// An optional input that is left out.
inline constexpr ValueId kAbsent = std::numeric_limits<ValueId>::max();

enum class NodeKind : std::uint8_t { input, constant, op, chain, copy };

struct Node {
  bool is(std::string_view op) const { return kind == NodeKind::op && rules->name == op; }
  /// Inputs and constants do not.
  bool computes() const { return kind != NodeKind::input && kind != NodeKind::constant; }
  std::string_view op() const;
  std::string_view output_name(std::size_t port) const;
  /// `node "norm"`, for messages.
  std::string title() const;

  /// As `Signature::attribute`, but a string must be one with choices.
  template <class T>
  T attribute(std::string_view key) const {
    const auto kind_of_t = AttributeValues::Value(std::in_place_type<T>).index();
    return std::get<T>(
        AttributeValues(*rules, attributes).get(key, static_cast<AttributeKind>(kind_of_t)));
  }
  void set_attribute(std::string_view key, const AttributeValue& value);
  void erase_attribute(std::string_view key);
  /// Records that the other node is gone, since this one does its work.
  void absorb(const Node& other);

  std::string name;
  NodeKind kind = NodeKind::op;
  const OperatorRules* rules = nullptr;
  Attributes attributes{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  std::vector<std::string> absorbed{};
  std::shared_ptr<const Tensor> constant{};
  std::optional<IntegerRange> range{};
  /// Of a chain, in order. They are removed from the program, but keep their inputs and outputs.
  std::vector<NodeId> members{};
  /// In `Program::order`.
  std::size_t position = 0;
  bool is_removed = false;
};

struct Value {
  TensorDesc desc;
  NodeId producer;
  /// Each input of a node counts, and each output of the graph.
  std::size_t readers = 0;
  ValueId replacement = kAbsent;
};

/// Runs `body`, and puts the node's name before any Error.
template <class Body>
auto at_node(const Node& node, const Body& body) {
  return concerning([&] { return node.title(); }, body);
}

struct Program {
  const TensorDesc& desc(ValueId value) const;
  DType dtype(ValueId value) const { return desc(value).dtype; }
  std::vector<TensorDesc> descs(const std::vector<ValueId>& of) const;
  Node& producer(ValueId value) { return nodes[values[value].producer]; }
  const Node& producer(ValueId value) const { return nodes[values[value].producer]; }
  NodeId id_of(const Node& node) const { return &node - nodes.data(); }
  bool is_read(const Node& node) const;

  /// Puts every node after those that it reads, and else keeps the order. A cycle is an Error.
  void sort();

  /// Calls `visit(node)` on each node in order.
  template <class Visit>
  void sweep(const Visit& visit) {
    for (const NodeId id : order) {
      if (nodes[id].is_removed) continue;
      follow_replacements(nodes[id].inputs);
      visit(nodes[id]);
    }
    follow_replacements(outputs);
  }

  // These three also remove each node that they leave without a reader.

  void remove(Node& node);
  void redirect(Node& node, std::size_t input, ValueId to);
  /// For the node that a sweep is at: its readers will read `by` instead of its one output.
  void bypass(Node& node, ValueId by);

  /// Makes `node` the producer of these, in this order.
  void set_outputs(Node& node, std::vector<ValueId> produced);

  std::vector<Node> nodes;
  std::vector<Value> values;
  /// It may still list removed nodes.
  std::vector<NodeId> order;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Rewrite> rewrites;

 private:
  void follow_replacements(std::vector<ValueId>& read) const;
  void release(std::vector<ValueId> no_longer_read);
};

}  // namespace normfuse::graph
