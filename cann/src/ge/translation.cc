#include "ge/translation.h"

#include <algorithm>
#include <unordered_set>

#include "ge/descs.h"
#include "ge/kernels.h"
#include "ge/state.h"
#include "ge/status.h"

namespace normfuse::cann {
namespace {

using ge::detail::Access;
using ge::detail::Node;
using ge::detail::OutputChoice;
using ge::detail::Presence;
using GePort = ge::detail::Port;

bool is_data(const Node& node) { return node.type == "Data"; }
bool is_constant(const Node& node) { return node.type == "Const" || node.type == "Constant"; }

std::vector<const GePort*> real_ports(const std::vector<GePort>& ports) {
  std::vector<const GePort*> real;
  for (const GePort& port : ports) {
    if (port.presence != Presence::dynamic) real.push_back(&port);
  }
  return real;
}

const GePort& output_of(const Node& node, const OutputChoice& choice) {
  const std::vector<const GePort*> outputs = real_ports(node.outputs);
  std::vector<std::string_view> names;
  for (const GePort* port : outputs) {
    if (choice == OutputChoice(names.size()) || choice == OutputChoice(port->name)) return *port;
    names.push_back(port->name);
  }
  fail(ErrorCode::invalid_argument, node_text(node.name), " has no output ",
       std::visit([](const auto& wanted) { return text_of(wanted); }, choice), "; it has ",
       names.empty() ? "none" : join(names, " and "));
}

// For Data and the constants, which have no kernel to refuse an unknown one.
const Node::Attribute* only_attribute(const Node& node, const std::string& name) {
  for (const auto& [other, attribute] : node.attributes) {
    if (other != name) fail(ErrorCode::invalid_attribute, node.type, " has no attribute ", other);
  }
  return node.attributes.empty() ? nullptr : &node.attributes.begin()->second;
}

// Clients put the desc on x, on y or on both. That two agree is checked as for any port.
TensorDesc declared_feed(const Node& data) {
  TensorDesc feed{.shape = {kUnknownRank}};
  for (const auto* ports : {&data.inputs, &data.outputs}) {
    for (const GePort& port : *ports) {
      if (!port.desc) continue;
      const TensorDesc desc = declared_by(*port.desc);
      if (desc.dtype != DType::none) feed.dtype = desc.dtype;
      if (desc.shape != Dims{kUnknownRank}) feed.shape = desc.shape;
      if (desc.format != Format::nd) feed.format = desc.format;
    }
  }
  return feed;
}

class Translator {
 public:
  explicit Translator(Rounding rounding) : rounding_(rounding) {}

  Translation translate(const ge::Graph& graph) && {
    const auto& state = Access::state(graph);
    if (state.mistake) std::rethrow_exception(state.mistake);
    for (const ge::Operator& op : state.inputs) list_input(reach(op, "SetInputs"));
    for (const auto& output : state.outputs) reach(output.op, "SetOutputs");
    for (const ge::Operator& op : state.added) reach(op, "AddOp");
    // Adding a node reaches its sources, so the list grows.
    for (std::size_t done = 0; done < nodes_.size();) {
      const Node& node = *nodes_[done++];
      concerning(node_text(node.name), [&] { add(node); });
    }
    order_feeds();
    for (const auto& output : state.outputs) add_results(*Access::node(output.op), output.ports);
    if (result_.result_labels.empty()) {
      fail(ErrorCode::invalid_argument, "the graph has no outputs; SetOutputs names them");
    }
    return std::move(result_);
  }

 private:
  struct Data {
    const Node* node;
    std::optional<std::int64_t> index;
    TensorDesc desc;
  };

  const Node& reach(const ge::Operator& op, std::string_view call) {
    if (op.IsEmpty()) fail(ErrorCode::missing_argument, call, " was given an empty Operator");
    const Node& node = *Access::node(op);
    reach(node);
    return node;
  }

  void reach(const Node& node) {
    const auto [entry, is_new] = by_name_.emplace(node.name, &node);
    if (entry->second != &node) {
      fail(ErrorCode::invalid_argument, "two operators are named \"", node.name, "\"");
    }
    if (is_new) nodes_.push_back(&node);
  }

  void list_input(const Node& node) {
    if (!is_data(node) && !is_constant(node)) {
      fail(ErrorCode::invalid_argument, "SetInputs was given ", node_text(node.name), " of type ",
           node.type, ", but takes only Data and constants");
    }
    if (!listed_.insert(&node).second && is_data(node)) {
      fail(ErrorCode::invalid_argument, "SetInputs was given ", node_text(node.name), " twice");
    }
  }

  void add(const Node& node) {
    if (node.mistake) std::rethrow_exception(node.mistake);
    if (is_data(node)) {
      add_data(node);
    } else if (is_constant(node)) {
      add_constant(node);
    } else {
      add_operator(node);
    }
    for (const GePort* port : real_ports(node.outputs)) {
      claim(node, "output", *port, {node.name, port->name});
      if (port->desc) result_.described_outputs.emplace_back(node.name, port->name);
    }
  }

  void add_data(const Node& node) {
    for (const GePort& port : node.inputs) {
      if (port.source != nullptr) {
        fail(ErrorCode::invalid_argument, "Data is fed by RunGraph, but its input is connected");
      }
      claim(node, "input", port, node.name);
    }
    std::optional<std::int64_t> index;
    const Node::Attribute* attribute = only_attribute(node, "index");
    if (attribute != nullptr && !attribute->is_default) {
      if (attribute->value.GetValue(index.emplace()) != ge::GRAPH_SUCCESS) {
        fail(ErrorCode::invalid_attribute, "index must be an Int");
      }
    } else if (!listed_.contains(&node)) {
      fail(ErrorCode::invalid_argument, "Data needs an index, or a place in SetInputs");
    }
    data_.push_back({&node, index, declared_feed(node)});
  }

  void add_constant(const Node& node) {
    const Node::Attribute* attribute = only_attribute(node, "value");
    ge::Tensor value;
    if (attribute == nullptr || attribute->is_default ||
        attribute->value.GetValue(value) != ge::GRAPH_SUCCESS) {
      fail(ErrorCode::invalid_attribute, "value must be set to a Tensor");
    }
    result_.body.constant(node.name, view_of(value));
  }

  void add_operator(const Node& node) {
    if (!kernels_.contains(node.type)) kernels_.emplace(node.type, kernel_names(node.type));
    const KernelNames& kernel = kernels_.at(node.type);
    if (!node.subgraphs.empty()) {
      fail(ErrorCode::unsupported, "no kernel takes a subgraph, but ", node.type, " has ",
           join(node.subgraphs, " and "));
    }
    const auto place_of = [&](const GePort& port, std::string_view side, const auto& names) {
      const auto found = std::ranges::find(names, port.name);
      if (found == names.end()) {
        fail(ErrorCode::invalid_argument, "the kernel of ", node.type, " has no ", side, " ",
             port.name, "; it has ", join(names, " and "));
      }
      return found - names.begin();
    };
    for (const GePort* port : real_ports(node.outputs)) place_of(*port, "output", kernel.outputs);

    std::vector<Source> inputs(kernel.inputs.size());
    for (const GePort* port : real_ports(node.inputs)) {
      if (port->source == nullptr) {
        if (port->presence == Presence::optional) continue;
        fail(ErrorCode::missing_argument, "input ", port->name, " is not connected");
      }
      const Node& from = *port->source;
      reach(from);
      const Source source(from.name, output_of(from, port->source_output).name);
      inputs[place_of(*port, "input", kernel.inputs)] = source;
      claim(node, "input", *port, source);
    }
    const Attributes& attributes = result_.attributes[node.name] =
        attributes_of(node, kernel, rounding_);
    result_.body.node(node.name, node.type, inputs, attributes);
  }

  void claim(const Node& node, std::string_view side, const GePort& port, const Source& value) {
    if (!port.desc && port.types.empty()) return;
    const std::string where = concat(side, " ", port.name);
    Translation::Claim made{
        .port = concat(node_text(node.name), ": ", where), .value = value, .types = port.types};
    if (port.desc) made.desc = concerning(where, [&] { return declared_by(*port.desc); });
    result_.claims.push_back(std::move(made));
  }

  // Those with no index fill the places that are left. They were reached first, by SetInputs.
  void order_feeds() {
    std::vector<Translation::Feed>& feeds = result_.feeds;
    feeds.resize(data_.size());
    for (const auto& [node, index, desc] : data_) {
      if (!index) continue;
      if (*index < 0 || *index >= std::ssize(feeds)) {
        fail(ErrorCode::invalid_attribute, node_text(node->name), ": index is ", *index,
             ", but must be from 0 to ", feeds.size() - 1, ", one for each Data");
      }
      if (!feeds[*index].name.empty()) {
        fail(ErrorCode::invalid_attribute, node_text(node->name), " and ",
             node_text(feeds[*index].name), " both have index ", *index);
      }
      feeds[*index] = {node->name, desc};
    }
    auto place = feeds.begin();
    for (const auto& [node, index, desc] : data_) {
      if (index) continue;
      while (!place->name.empty()) ++place;
      *place = {node->name, desc};
    }
  }

  void add_results(const Node& node, const std::vector<OutputChoice>& choices) {
    std::vector<const GePort*> ports;
    if (choices.empty()) ports = real_ports(node.outputs);
    for (const OutputChoice& choice : choices) ports.push_back(&output_of(node, choice));
    for (const GePort* port : ports) {
      result_.body.output({node.name, port->name});
      result_.result_labels.push_back(port->desc ? port->desc->GetFormat() : ge::FORMAT_ND);
    }
  }

  Rounding rounding_;
  Translation result_;
  std::vector<const Node*> nodes_;
  std::unordered_map<std::string_view, const Node*> by_name_;
  std::unordered_set<const Node*> listed_;
  std::vector<Data> data_;
  std::unordered_map<std::string, KernelNames> kernels_;
};

}  // namespace

Translation translate(const ge::Graph& graph, Rounding rounding) {
  const std::scoped_lock lock(ge::detail::graphs_mutex());
  return Translator(rounding).translate(graph);
}

}  // namespace normfuse::cann
