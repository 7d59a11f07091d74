#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "normfuse/graph.h"
#include "normfuse/norms.h"

namespace normfuse::cann {

/// A GE graph in the library's terms. It shares nothing with the client's objects.
struct Translation {
  struct Feed {
    std::string name;
    /// Of `DType::none` if the dtype and the format come with the feed.
    TensorDesc desc;
  };

  /// What a port's desc or TensorType says about the value there.
  struct Claim {
    std::string port;
    Source value;
    TensorDesc desc{.shape = {kUnknownRank}};
    /// Empty for all.
    std::vector<ge::DataType> types{};
  };

  /// All but the inputs, whose dtypes may not be known yet.
  Graph body;
  std::vector<Feed> feeds;
  std::vector<Claim> claims;
  /// Outputs that have a desc, and so must be inferred even if nothing reads them.
  std::vector<Source> described_outputs;
  /// By the name of the node, for all but feeds and constants.
  std::unordered_map<std::string, Attributes> attributes;
  /// The plain format that each result is to report.
  std::vector<ge::Format> result_labels;
};

Translation translate(const ge::Graph& graph, Rounding rounding);

}  // namespace normfuse::cann
