// A graph as its user wrote it, and the way from there to a Program.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/program.h"

namespace normfuse::detail {

struct GraphText {
  struct Entry {
    graph::Node node;
    std::vector<Source> sources{};
    /// Of an input or a constant.
    TensorDesc desc{};
  };

  /// Refuses an empty or a taken name.
  void add(Entry entry);
  /// Connected, sorted, and inferred for the declared shapes.
  graph::Program link() const;

  std::vector<Entry> entries;
  std::unordered_map<std::string, graph::NodeId> ids;
  std::vector<Source> outputs;
};

}  // namespace normfuse::detail
