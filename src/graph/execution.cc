#include "graph/execution.h"

#include <array>
#include <utility>

#include "core/layout.h"
#include "graph/arena.h"
#include "support/plan_cache.h"

namespace normfuse::graph {

Execution::Execution(Program program, int threads) : program_(std::move(program)) {
  plan_steps(threads);
  place_values();
}

void Execution::plan_steps(int threads) {
  const PlanOptions options{.threads = threads};
  // Layers repeat, and shared plans stay in cache.
  PlanCache plans;
  for (const NodeId id : program_.order) {
    const Node& node = program_.nodes[id];
    if (!node.computes()) continue;
    const auto make_plan = [&]() -> decltype(Step::plan) {
      if (node.kind == NodeKind::chain) return ChainPlan(program_, node, options);
      const std::vector<TensorDesc> inputs = program_.descs(node.inputs);
      const std::vector<TensorDesc> outputs = program_.descs(node.outputs);
      if (node.kind == NodeKind::copy)
        return plans.find("Cast", inputs, outputs, {{"dtype", inputs[0].dtype}}, options);
      return plans.find(node.op(), inputs, outputs, node.attributes, options);
    };
    steps_.push_back({at_node(node, make_plan), id, node.inputs.size(), node.outputs.size()});
  }
}

// An intermediate has its memory from its writer to its last reader.
void Execution::place_values() {
  std::vector<Place> places(program_.values.size());
  for (std::size_t i = 0; i < program_.inputs.size(); ++i)
    places[program_.inputs[i]] = {Region::feed, i};
  for (std::size_t i = 0; i < program_.outputs.size(); ++i)
    places[program_.outputs[i]] = {Region::output, i};
  for (const NodeId id : program_.order) {
    const Node& node = program_.nodes[id];
    if (node.kind == NodeKind::constant) places[node.outputs[0]] = {Region::constant, id};
  }

  Arena arena;
  std::vector<std::size_t> reads_done(program_.values.size());
  const auto free_if_finished = [&](ValueId value) {
    const Value& of = program_.values[value];
    if (places[value].region == Region::workspace && reads_done[value] == of.readers)
      arena.give_back(places[value].at, size_bytes(of.desc));
  };
  for (Step& step : steps_) {
    const Node& node = program_.nodes[step.node];
    step.first_place = places_.size();
    for (const ValueId input : node.inputs)
      places_.push_back(input == kAbsent ? Place() : places[input]);
    at_node(node, [&] {
      for (const ValueId output : node.outputs) {
        const std::uint64_t bytes = size_bytes(program_.desc(output));
        if (places[output].region == Region::none && bytes > 0)
          places[output] = {Region::workspace, arena.take(bytes)};
        places_.push_back(places[output]);
      }
      step.scratch_size =
          std::visit([](const auto& plan) { return plan.workspace_size(); }, step.plan);
      step.scratch_offset = arena.take(step.scratch_size);
    });
    arena.give_back(step.scratch_offset, step.scratch_size);
    for (const ValueId input : node.inputs) {
      if (input == kAbsent) continue;
      ++reads_done[input];
      free_if_finished(input);
    }
    for (const ValueId output : node.outputs) free_if_finished(output);
  }
  workspace_size_ = arena.size() == 0 ? 0 : arena.size() + Arena::kAlignment;
}

std::vector<Tensor> Execution::make_outputs() const {
  std::vector<Tensor> outputs;
  outputs.reserve(program_.outputs.size());
  for (const ValueId output : program_.outputs) {
    const TensorDesc& desc = program_.desc(output);
    outputs.emplace_back(desc.dtype, desc.shape, desc.format, desc.device);
  }
  return outputs;
}

// Feeds and constants are only ever read.
void* Execution::address(const Place& place, const Memory& memory, std::byte* arena) const {
  switch (place.region) {
    case Region::workspace:
      return arena + place.at;
    case Region::feed:
      return const_cast<void*>(memory.feeds[place.at].data);
    case Region::constant:
      return const_cast<void*>(program_.nodes[place.at].constant->data());
    case Region::output:
      return memory.given.empty() ? memory.made[place.at].data() : memory.given[place.at].data;
    case Region::none:
      break;
  }
  return nullptr;
}

void Execution::run_step(std::size_t index, const Memory& memory, ThreadPool* threads) const {
  static_assert(cpu::TileChain::kMostInputs >= kMaxPorts);
  const Step& step = steps_[index];
  std::byte* arena = memory.workspace.data();
  if (workspace_size_ > 0)
    arena += (0 - reinterpret_cast<std::uintptr_t>(arena)) % Arena::kAlignment;
  std::array<const void*, cpu::TileChain::kMostInputs> inputs;
  std::array<void*, kMaxPorts> outputs;
  const Place* place = &places_[step.first_place];
  for (std::size_t i = 0; i < step.input_count; ++i) inputs[i] = address(*place++, memory, arena);
  for (std::size_t i = 0; i < step.output_count; ++i) outputs[i] = address(*place++, memory, arena);
  const Context context{{arena + step.scratch_offset, step.scratch_size}, threads};
  at_node(program_.nodes[step.node], [&] {
    std::visit(
        [&](const auto& plan) {
          plan.run(InputData(inputs.data(), step.input_count),
                   OutputData(outputs.data(), step.output_count), context);
        },
        step.plan);
  });
}

}  // namespace normfuse::graph
