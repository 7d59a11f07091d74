// An operator and the Quantize that reads its result become one node.
#include <algorithm>
#include <array>

#include "api/registry.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "normfuse/norms.h"

namespace normfuse::graph {
namespace {

constexpr std::array<std::string_view, 4> kQuantisable{"RmsNorm", "AddRmsNorm", "LayerNorm",
                                                       "GatedActivation"};

// The fused operator's `rounding` with the same bits, if there is one. Its `once` rounds nothing,
// and its others round the result to the dtype of x.
std::optional<std::string_view> rounding_of(const Program& program, const Node& producer) {
  const DType own =
      program.dtype(producer.is("AddRmsNorm") ? producer.outputs.back() : producer.inputs[0]);
  const DType result = program.dtype(producer.outputs[0]);
  std::string_view rounding =
      producer.is("LayerNorm") ? "unfused" : producer.attribute<std::string_view>("rounding");
  if (own == DType::float32) return result == own ? std::optional("unfused") : std::nullopt;
  // Without an add or a gate, `unfused` and `once` are the same.
  if (is_plain_norm(producer) && rounding != "llama") rounding = result == own ? "unfused" : "once";
  if (result != (rounding == "once" ? DType::float32 : own)) return std::nullopt;
  return rounding;
}

std::string obstacle_to_quantising(const Program& program, const Node& producer,
                                   const Node& quantize) {
  if (program.values[producer.outputs[0]].readers > 1) return "something else reads the result";
  for (std::size_t port = 1; port < producer.outputs.size(); ++port) {
    const ValueId output = producer.outputs[port];
    if (program.values[output].readers == 0) continue;
    if (producer.output_name(port) != "x")
      return concat("something reads ", producer.output_name(port));
    if (later_inputs_may_need(program, quantize, output))
      return "the calibration may depend on the sum";
  }
  return rounding_of(program, producer) ? "" : "no rounding of the fused operator has these bits";
}

}  // namespace

void fuse_quantize(Program& program, const PassContext& context) {
  program.sweep([&](Node& quantize) {
    if (!quantize.is("Quantize")) return;
    Node& producer = program.producer(quantize.inputs[0]);
    if (producer.outputs[0] != quantize.inputs[0] ||
        std::ranges::none_of(kQuantisable, [&](auto op) { return producer.is(op); }))
      return;
    if (const std::string why = obstacle_to_quantising(program, producer, quantize); !why.empty())
      return context.refused({&producer, &quantize}, why);

    producer.set_attribute("rounding", *rounding_of(program, producer));
    producer.erase_attribute("dtype");
    quantize.attributes.insert(quantize.attributes.end(), producer.attributes.begin(),
                               producer.attributes.end());
    quantize.rules = &find_operator(concat(producer.op(), "Quant"));
    std::vector<ValueId> inputs = producer.inputs;
    inputs.resize(quantize.rules->inputs.size() - (quantize.inputs.size() - 1), kAbsent);
    inputs.insert(inputs.end(), quantize.inputs.begin() + 1, quantize.inputs.end());
    quantize.inputs = inputs;
    if (producer.is("AddRmsNorm")) quantize.outputs.push_back(producer.outputs.back());
    program.set_outputs(quantize, quantize.outputs);
    program.values[producer.outputs[0]].readers = 0;
    producer.is_removed = true;
    quantize.absorb(producer);
    context.applied({&producer, &quantize}, "they become ", quantize.op());
  });
  // Readers of a sum may have come before the node that now makes it.
  program.sort();
}

}  // namespace normfuse::graph
