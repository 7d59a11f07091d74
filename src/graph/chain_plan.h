#pragma once

#include <memory>
#include <string>

#include "cpu/elementwise/tile_chain.h"
#include "graph/program.h"

namespace normfuse::graph {

/// What a Plan is for an operator, for a chain. Its caller checks the addresses.
class ChainPlan {
 public:
  ChainPlan(const Program& program, const Node& chain, const PlanOptions& options);

  void run(InputData inputs, OutputData outputs, const Context& context) const;
  static std::size_t workspace_size() { return 0; }

 private:
  std::unique_ptr<const cpu::TileChain> kernel_;
  /// For NORMFUSE_VERBOSE; else empty.
  std::string description_;
};

}  // namespace normfuse::graph
