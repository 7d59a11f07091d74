#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "ge/translation.h"
#include "normfuse/graph.h"
#include "settings.h"
#include "support/fork.h"

namespace normfuse::cann {

/// A graph in a session. Any number of threads may run it at once.
class Program {
 public:
  /// Compiles at once if every Data has a dtype.
  Program(const ge::Graph& graph, const Settings& settings, CompileOptions options);

  std::vector<ge::Tensor> run(const std::vector<ge::Tensor>& inputs);

 private:
  /// The graph for one choice of the dtypes that were left open.
  struct Variant {
    std::vector<TensorDesc> declared;
    CompiledGraph written;
    CompiledGraph optimised;
  };
  /// Feeds that have passed the checks.
  struct Accepted {
    std::vector<TensorDesc> feeds;
    CompiledGraph graph;
  };

  Variant variant_for(const std::vector<TensorDesc>& declared);
  CompiledGraph graph_for(const std::vector<TensorDesc>& feeds);

  const Translation graph_;
  const Product product_;
  const CompileOptions options_;
  ForkSafeMutex mutex_;
  // The newest first, and at most `options_.max_plans` of each.
  std::deque<Variant> variants_;
  std::deque<Accepted> accepted_;
};

}  // namespace normfuse::cann
