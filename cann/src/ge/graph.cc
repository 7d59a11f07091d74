#include "graph/graph.h"

#include "ge/edit.h"

using namespace normfuse;
using namespace normfuse::cann;

namespace ge {

Graph::Graph() : Graph(AscendString()) {}

Graph::Graph(const AscendString& name) : state_(std::make_shared<State>()) {
  state_->name = name.GetString();
}

graphStatus Graph::AddOp(const Operator& op) {
  return locked_call(__func__, [&] {
    if (op.IsEmpty()) fail(ErrorCode::missing_argument, "the Operator is empty");
    state_->added.push_back(op);
  });
}

Graph& Graph::SetInputs(const std::vector<Operator>& inputs) {
  edit(state_->mistake, [&] { state_->inputs = inputs; });
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<Operator>& outputs) {
  edit(state_->mistake, [&] {
    state_->outputs.clear();
    for (const Operator& op : outputs) state_->outputs.push_back({op});
  });
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs) {
  edit(state_->mistake, [&] {
    state_->outputs.clear();
    for (const auto& [op, indices] : outputs) {
      state_->outputs.push_back({op, {indices.begin(), indices.end()}});
    }
  });
  return *this;
}

Graph& Graph::SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs) {
  edit(state_->mistake, [&] {
    state_->outputs.clear();
    for (const auto& [op, name] : outputs) {
      state_->outputs.push_back({op});
      if (name.GetLength() > 0) state_->outputs.back().ports.emplace_back(name.GetString());
    }
  });
  return *this;
}

}  // namespace ge
