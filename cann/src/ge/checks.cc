#include "ge/checks.h"

#include <algorithm>
#include <unordered_map>

#include "ge/status.h"
#include "types.h"

namespace normfuse::cann {
namespace {

class InferredDescs {
 public:
  explicit InferredDescs(const Schedule& schedule) {
    for (const ScheduledNode& node : schedule.nodes) nodes_.emplace(node.name, &node);
  }

  TensorDesc of(const Source& source) const {
    if (source.node.empty()) return {};
    for (const auto& [name, desc] : nodes_.at(source.node)->outputs) {
      if (source.output.empty() || source.output == name) return desc;
    }
    return {};
  }

 private:
  std::unordered_map<std::string_view, const ScheduledNode*> nodes_;
};

bool may_be_equal(const Dims& a, const Dims& b) {
  return a == Dims{kUnknownRank} || b == Dims{kUnknownRank} ||
         std::ranges::equal(a, b, [](std::int64_t m, std::int64_t n) {
           return m == n || m == kUnknownLength || n == kUnknownLength;
         });
}

void check(const Translation::Claim& claim, const TensorDesc& found) {
  const auto contradict = [&](ErrorCode code, const auto& said, const auto& is) {
    fail(code, claim.port, " is ", is, ", but its desc says ", said);
  };
  const TensorDesc& said = claim.desc;
  if (said.dtype != DType::none && said.dtype != found.dtype) {
    contradict(ErrorCode::invalid_dtype, said.dtype, found.dtype);
  }
  if (!may_be_equal(said.shape, found.shape)) {
    contradict(ErrorCode::invalid_shape, said.shape, found.shape);
  }
  if (said.format != Format::nd && said.format != found.format) {
    contradict(ErrorCode::invalid_format, said.format, found.format);
  }
  const auto is_found = [&](ge::DataType type) { return find_dtype(type) == found.dtype; };
  if (!claim.types.empty() && std::ranges::none_of(claim.types, is_found)) {
    fail(ErrorCode::invalid_dtype, claim.port, " is ", found.dtype,
         ", which its TensorType does not list");
  }
}

}  // namespace

void check_claims(const Translation& graph, const Schedule& written) {
  const InferredDescs descs(written);
  for (const Translation::Claim& claim : graph.claims) {
    const TensorDesc found = descs.of(claim.value);
    if (found.dtype != DType::none) check(claim, found);
  }
}

void check_product(const Translation& graph, const Schedule& written, Product product) {
  const InferredDescs descs(written);
  for (const ScheduledNode& node : written.nodes) {
    const auto attributes = graph.attributes.find(node.name);
    if (attributes == graph.attributes.end()) continue;
    std::vector<TensorDesc> inputs;
    std::vector<TensorDesc> outputs;
    inputs.reserve(node.inputs.size());
    outputs.reserve(node.outputs.size());
    for (const Source& source : node.inputs) inputs.push_back(descs.of(source));
    for (const ScheduledNode::Output& output : node.outputs) outputs.push_back(output.desc);
    concerning(node_text(node.name), [&] {
      return Plan(node.op, inputs, outputs, attributes->second, {.product = product});
    });
  }
}

}  // namespace normfuse::cann
