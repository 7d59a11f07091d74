#include "graph/chain_plan.h"

#include <algorithm>

#include "api/verbose.h"
#include "ops/elementwise.h"
#include "ops/traffic.h"
#include "prototype/checked_call.h"

namespace normfuse::graph {

ChainPlan::ChainPlan(const Program& program, const Node& chain, const PlanOptions& options) {
  const std::vector<TensorDesc> inputs = program.descs(chain.inputs);
  const TensorDesc& output = program.desc(chain.outputs[0]);
  const SinglePass pass(chain.op(), inputs, {output}, options);

  // The value that each of the kernel's operands is.
  std::vector<ValueId> operands = chain.inputs;
  const auto operand_of = [&](ValueId value) -> std::size_t {
    return std::ranges::find(operands, value) - operands.begin();
  };
  std::vector<cpu::TileChain::Step> steps;
  for (const NodeId id : chain.members) {
    const Node& node = program.nodes[id];
    const CheckedCall call(*node.rules, program.descs(node.inputs), {}, node.attributes,
                           Unknowns::refused);
    const auto [first, second] =
        node.is("Cast") ? cast_spans(call, pass.target) : arithmetic_spans(call, pass.target);
    const DType result = program.dtype(node.outputs[0]);
    const bool has_second = second.function != nullptr;
    steps.push_back({first, operand_of(node.inputs.front()), operand_of(node.inputs.back()),
                     has_second ? DType::float32 : result});
    if (has_second) {
      steps.push_back({second, operands.size(), operands.size(), result});
      operands.push_back(kAbsent);
    }
    operands.push_back(node.outputs[0]);
  }
  kernel_ = std::make_unique<cpu::TileChain>(inputs, output, steps, pass.tiling, pass.target);

  if (!is_verbose()) return;
  description_ = chain.op();
  for (const TensorDesc& input : inputs) description_ += concat(" ", input.dtype, input.shape);
}

void ChainPlan::run(InputData inputs, OutputData outputs, const Context& context) const {
  const auto run_kernel = [&] { kernel_->run(inputs, outputs, context); };
  if (description_.empty()) return run_kernel();
  run_and_report(description_, kernel_->tiling(), context, run_kernel);
}

}  // namespace normfuse::graph
