#include "normfuse/graph.h"

#include <utility>

#include "api/registry.h"
#include "graph/inference.h"
#include "graph/text.h"
#include "normfuse/elementwise.h"
#include "support/allocating.h"

namespace normfuse {

using graph::Node;
using graph::NodeKind;

Graph::Graph() : text_(allocating("Graph", [] { return std::make_unique<detail::GraphText>(); })) {}

Graph::Graph(const Graph& other) { *this = other; }

Graph& Graph::operator=(const Graph& other) {
  if (this != &other)
    text_ = allocating("Graph", [&] { return std::make_unique<detail::GraphText>(*other.text_); });
  return *this;
}

Graph::~Graph() = default;

Graph& Graph::input(std::string_view name, const TensorDesc& desc, const InputOptions& options) {
  allocating("Graph", [&] {
    Node added{.name = std::string(name), .kind = NodeKind::input, .range = options.range};
    graph::check_declaration(added, desc);
    text_->add({std::move(added), {}, desc});
  });
  return *this;
}

Graph& Graph::constant(std::string_view name, const ConstTensorView& tensor) {
  allocating("Graph", [&] {
    Node added{.name = std::string(name), .kind = NodeKind::constant};
    graph::check_declaration(
        added, {tensor.desc.dtype, tensor.desc.shape, {}, tensor.desc.format, tensor.desc.device});
    added.constant = graph::at_node(
        added, [&] { return std::make_shared<const Tensor>(cast(tensor, tensor.desc.dtype)); });
    const TensorDesc desc = added.constant->desc();
    text_->add({std::move(added), {}, desc});
  });
  return *this;
}

Graph& Graph::node(std::string_view name, std::string_view op, ListView<Source> inputs,
                   const Attributes& attributes) {
  allocating("Graph", [&] {
    Node added{.name = std::string(name), .attributes = attributes};
    added.rules = graph::at_node(added, [&] { return &find_operator(op); });
    if (inputs.size() > added.rules->inputs.size()) {
      fail(ErrorCode::invalid_argument, added.title(), ": ", op, ": got ", inputs.size(),
           " inputs, but it has ", added.rules->inputs.size(), ": ",
           join(names_of(added.rules->inputs), " and "));
    }
    text_->add({std::move(added), {inputs.begin(), inputs.end()}});
  });
  return *this;
}

Graph& Graph::output(const Source& source) {
  allocating("Graph", [&] { text_->outputs.push_back(source); });
  return *this;
}

}  // namespace normfuse
