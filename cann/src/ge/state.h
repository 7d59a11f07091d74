// What lies behind GE's handles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "support/fork.h"

namespace ge {
namespace detail {

/// An output, by its place or its name. It is looked up late, as dynamic ports may come later.
using OutputChoice = std::variant<std::size_t, std::string>;

struct Port {
  std::string name;
  /// A dynamic port only marks the place of those that are made from it, which follow it.
  Presence presence = Presence::required;
  /// Empty for all.
  std::vector<DataType> types{};
  std::size_t made = 0;
  std::optional<TensorDesc> desc{};
  const Node* source = nullptr;
  OutputChoice source_output{};
};

struct Node {
  struct Attribute {
    AttrValue value;
    bool is_default = false;
  };

  std::string name;
  std::string type;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::map<std::string, Attribute> attributes{};
  std::vector<std::string> subgraphs{};
  /// The first failure of a setter that has no status to return.
  std::exception_ptr mistake{};
};

/// Nodes that have been connected, which live and die together. Since no node owns another, a cycle
/// does not leak and a long chain is freed without recursion.
struct Family {
  std::list<Node> nodes;
  /// Where the nodes went. The smaller family joins the larger, so these chains are short.
  std::shared_ptr<Family> joined;
};

/// Guards every node and graph: one constant may serve graphs that different threads build.
/// Never destroyed, since clients may build graphs in static constructors and destructors.
inline normfuse::ForkSafeMutex& graphs_mutex() {
  static auto* const mutex = new normfuse::ForkSafeMutex;
  return *mutex;
}

struct GraphOutput {
  Operator op;
  /// Empty for all.
  std::vector<OutputChoice> ports{};
};

}  // namespace detail

struct Graph::State {
  std::string name;
  std::vector<Operator> inputs{};
  std::vector<detail::GraphOutput> outputs{};
  std::vector<Operator> added{};
  std::exception_ptr mistake{};
};

struct Tensor::State {
  TensorDesc desc;
  std::shared_ptr<std::uint8_t> data{};
  std::size_t size = 0;
};

struct detail::Access {
  static const Node* node(const Operator& op) { return op.node_; }
  static const auto& state(const Graph& graph) { return *graph.state_; }
  static auto& state(const Tensor& tensor) { return *tensor.state_; }
  static bool has_type(const TensorDesc& desc) { return desc.has_type_; }
  static const std::vector<DataType>& types(const TensorType& type) { return type.types_; }

  /// Makes them one family.
  static void join(const Operator& a, const Operator& b);
};

}  // namespace ge
