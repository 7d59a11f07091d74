#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "ascend_string.h"
#include "ge_error_codes.h"
#include "operator.h"

namespace ge {

/// A shared handle to a graph: the operators given to it, and all that they read. It is checked
/// by `Session::AddGraph`.
class NORMFUSE_GE_API Graph {
 public:
  Graph();
  explicit Graph(const AscendString& name);

  // Declared so that a move copies, and no handle is ever empty.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;

  graphStatus AddOp(const Operator& op);

  // Each of these replaces the earlier list.

  /// Data nodes with no index are fed in this order. A constant may be listed, and takes no feed.
  Graph& SetInputs(const std::vector<Operator>& inputs);
  /// Every output of each, in the order of its ports.
  Graph& SetOutputs(const std::vector<Operator>& outputs);
  /// No indices, or an empty name, also stand for every output.
  Graph& SetOutputs(const std::vector<std::pair<Operator, std::vector<size_t>>>& outputs);
  Graph& SetOutputs(const std::vector<std::pair<Operator, AscendString>>& outputs);
  /// For std::string. As a template, it leaves a braced list only one reading.
  template <class Text>
  Graph& SetOutputs(const std::vector<std::pair<Operator, Text>>& outputs) {
    return SetOutputs(
        std::vector<std::pair<Operator, AscendString>>(outputs.begin(), outputs.end()));
  }

 private:
  friend struct detail::Access;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ge
