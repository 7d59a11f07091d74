#include "graph/operator.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "ge/edit.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace ge {
namespace {

using detail::Access;
using detail::Family;
using detail::Node;
using detail::Presence;
using detail::Side;

Node& existing(Node* node) {
  if (node == nullptr) fail(ErrorCode::missing_argument, "the Operator is empty");
  return *node;
}

std::vector<detail::Port>& ports_of(Node& node, Side side) {
  return side == Side::input ? node.inputs : node.outputs;
}

detail::Port& port_of(Node& node, Side side, const AscendString& name) {
  for (detail::Port& port : ports_of(node, side)) {
    if (port.presence != Presence::dynamic && port.name == name.GetString()) return port;
  }
  fail(ErrorCode::invalid_argument, node.type, " has no ", side == Side::input ? "input" : "output",
       " \"", name.GetString(), "\"");
}

template <class Body>
void edit_node(std::string_view function, Node* node, const Body& body) {
  if (node != nullptr) return edit(node->mistake, body);
  ge_call(function, [&] { existing(node); });
}

void connect(const Operator& reader, detail::Port& input, const Operator& source,
             detail::OutputChoice output) {
  if (source.IsEmpty()) {
    fail(ErrorCode::missing_argument, "input ", input.name, " was set to an empty Operator");
  }
  Access::join(reader, source);
  input.source = Access::node(source);
  input.source_output = std::move(output);
}

TensorDesc get_desc(std::string_view function, Node* node, Side side, const AscendString& name) {
  TensorDesc desc;
  locked_call(function,
              [&] { desc = port_of(existing(node), side, name).desc.value_or(TensorDesc()); });
  return desc;
}

graphStatus set_desc(std::string_view function, Node* node, Side side, const AscendString& name,
                     const TensorDesc& desc) {
  return locked_call(function, [&] { port_of(existing(node), side, name).desc = desc; });
}

std::shared_ptr<Family> head_of(std::shared_ptr<Family> family) {
  while (family->joined) family = family->joined;
  return family;
}

}  // namespace

void Access::join(const Operator& a, const Operator& b) {
  std::shared_ptr<Family> larger = head_of(a.family_);
  std::shared_ptr<Family> smaller = head_of(b.family_);
  if (larger == smaller) return;
  if (larger->nodes.size() < smaller->nodes.size()) std::swap(larger, smaller);
  larger->nodes.splice(larger->nodes.end(), smaller->nodes);
  smaller->joined = larger;
}

Operator::Operator(const AscendString& name, const char* type) {
  static std::atomic<std::uint64_t> unnamed = 0;
  ge_call(type, [&] {
    family_ = std::make_shared<Family>();
    // Not "Add_0", which is how clients number their own.
    family_->nodes.push_back(
        {.name = name.GetLength() > 0 ? name.GetString() : concat("unnamed ", type, " ", ++unnamed),
         .type = type});
    node_ = &family_->nodes.back();
  });
}

graphStatus Operator::GetName(AscendString& name) const {
  return ge_call(__func__, [&] { name = existing(node_).name; });
}

graphStatus Operator::GetOpType(AscendString& type) const {
  return ge_call(__func__, [&] { type = existing(node_).type; });
}

Operator& Operator::SetInput(const AscendString& name, const Operator& source, uint32_t output) {
  edit_node(__func__, node_, [&] {
    connect(*this, port_of(*node_, Side::input, name), source, std::size_t{output});
  });
  return *this;
}

Operator& Operator::SetInput(const AscendString& name, const Operator& source,
                             const AscendString& output) {
  edit_node(__func__, node_, [&] {
    connect(*this, port_of(*node_, Side::input, name), source, output.GetString());
  });
  return *this;
}

TensorDesc Operator::GetInputDescByName(const AscendString& name) const {
  return get_desc(__func__, node_, Side::input, name);
}

TensorDesc Operator::GetOutputDescByName(const AscendString& name) const {
  return get_desc(__func__, node_, Side::output, name);
}

graphStatus Operator::UpdateInputDesc(const AscendString& name, const TensorDesc& desc) {
  return set_desc(__func__, node_, Side::input, name, desc);
}

graphStatus Operator::UpdateOutputDesc(const AscendString& name, const TensorDesc& desc) {
  return set_desc(__func__, node_, Side::output, name, desc);
}

Operator& Operator::SetAttr(const AscendString& name, const AttrValue& value) {
  edit_node(__func__, node_, [&] { node_->attributes[name.GetString()] = {value}; });
  return *this;
}

AttrValue Operator::FindAttr(const AscendString& name) const {
  AttrValue value;
  locked_call("GetAttr", [&] {
    const auto found = existing(node_).attributes.find(name.GetString());
    if (found != node_->attributes.end()) value = found->second.value;
  });
  return value;
}

void Operator::DeclarePort(Side side, Presence presence, const char* name, const TensorType& type) {
  edit_node(__func__, node_, [&] {
    ports_of(*node_, side).push_back({name, presence, Access::types(type)});
  });
}

void Operator::DeclareAttr(const char* name, const AttrValue& initial) {
  edit_node(__func__, node_,
            [&] { node_->attributes[name] = {.value = initial, .is_default = true}; });
}

void Operator::DeclareSubgraph(const char* name) {
  edit_node(__func__, node_, [&] { node_->subgraphs.emplace_back(name); });
}

void Operator::CreateDynamicPorts(Side side, const char* name, uint32_t count) {
  // A negative count arrives as billions, which would fill the memory before it failed.
  constexpr uint32_t kMostPorts = 65536;
  edit_node(__func__, node_, [&] {
    if (count > kMostPorts) {
      fail(ErrorCode::invalid_argument, name, " was given ", count, " ports, but can have at most ",
           kMostPorts);
    }
    std::vector<detail::Port>& ports = ports_of(*node_, side);
    // First, so that nothing can fail once the ports begin to change.
    ports.reserve(ports.size() + count);
    const auto marker = std::ranges::find_if(ports, [&](const detail::Port& port) {
      return port.presence == Presence::dynamic && port.name == name;
    });
    if (marker == ports.end()) fail(ErrorCode::invalid_argument, name, " is not a dynamic port");
    std::vector<detail::Port> made;
    made.reserve(count);
    for (uint32_t i = 0; i < count; ++i) {
      made.push_back({DynamicPortName(name, i).GetString(), Presence::required, marker->types});
    }
    const std::size_t earlier = std::exchange(marker->made, count);
    const auto place = ports.erase(marker + 1, marker + 1 + earlier);
    ports.insert(place, std::move_iterator(made.begin()), std::move_iterator(made.end()));
  });
}

}  // namespace ge
