// A graph with its feeds, and an oracle that calls its operators one by one.
#pragma once

#include <map>

#include "support/problem.h"

namespace normfuse::test {

/// Each output's dtype, format, shape and elements, with all NaNs alike.
using Results = std::vector<std::vector<std::uint64_t>>;

Results results_of(const std::vector<Tensor>& tensors);

/// Nodes are added in an order in which they can run. Each method returns the node's name.
class Scene {
 public:
  /// Declared as the feed is, unless a shape is given.
  std::string input(const std::string& name, const GuardedTensor& feed,
                    const std::optional<Dims>& declared = {}, const InputOptions& options = {});
  /// Random values.
  std::string input(const std::string& name, DType dtype, const Dims& shape = {3, 70});
  std::string constant(const std::string& name, DType dtype, const Dims& shape = {70});
  /// With all the operator's inputs.
  std::string node(const std::string& name, const std::string& op,
                   const std::vector<Source>& inputs, const Attributes& attributes = {});
  std::string cast(const std::string& name, const Source& x, DType dtype,
                   Attributes attributes = {});
  void output(const Source& source);

  /// What the oracle has for it.
  ConstTensorView value(const Source& source) const;
  Results expected() const;
  Results run(const CompileOptions& options = {}) const;
  Schedule schedule(const CompileOptions& options = {}) const;

  Graph graph;
  std::vector<ConstTensorView> feeds;

 private:
  Tensors kept_;
  std::vector<Tensor> computed_;
  std::map<std::pair<std::string, std::string>, ConstTensorView> values_;
  std::vector<Source> outputs_;
};

using Names = std::vector<std::string>;

/// The operators of the nodes that compute.
Names ops_of(const Schedule& schedule);

/// All passes are skipped but these.
CompileOptions only(const std::vector<Pass>& passes, bool allow_precision_change = false);

/// Expects the oracle's bits with that pass alone, with all but it, with all and with none; and
/// these operators with it alone.
void expect_rewrite(const Scene& scene, Pass pass, const Names& ops);

/// Expects the same bits, and that the pass changes nothing and gives that reason.
void expect_refusal(const Scene& scene, Pass pass, const std::string& reason,
                    bool allow_precision_change = false);

}  // namespace normfuse::test
