// Add and a norm become one node, and then AddRmsNorm and a widening do.
#include <algorithm>

#include "api/registry.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "normfuse/norms.h"

namespace normfuse::graph {
namespace {

// A fused node could not wait for weights that wait for its sum. The search is bounded, so that
// the pass stays linear: weights are seldom more than a few nodes from a constant.
bool weights_may_need_sum(const Program& program, const Node& norm) {
  constexpr int kMostSteps = 64;
  const ValueId sum = norm.inputs[0];
  if (program.values[sum].readers == 1) return false;
  std::vector<ValueId> pending(norm.inputs.begin() + 1, norm.inputs.end());
  for (int steps = 0; !pending.empty(); ++steps) {
    const ValueId value = pending.back();
    pending.pop_back();
    if (value == sum || steps == kMostSteps) return true;
    if (value == kAbsent) continue;
    const std::vector<ValueId>& inputs = program.producer(value).inputs;
    pending.insert(pending.end(), inputs.begin(), inputs.end());
  }
  return false;
}

bool has_unknowns(const Dims& shape) { return std::ranges::count(shape, kUnknownLength) > 0; }

std::string obstacle_to_fusing(const Program& program, const Node& add, const Node& norm) {
  const TensorDesc& x1 = program.desc(add.inputs[0]);
  const TensorDesc& x2 = program.desc(add.inputs[1]);
  const DType sum = program.dtype(add.outputs[0]);
  if (const auto alpha = add.attribute<float>("alpha"); alpha != 1)
    return concat("alpha is ", alpha, ", not 1");
  if (x1.dtype != sum || x2.dtype != sum)
    return concat("it adds ", x1.dtype, " and ", x2.dtype, " into ", sum, ", not in one dtype");
  if (compare_shapes(x1.shape, x2.shape) == Likeness::different)
    return concat(
        "it broadcasts ", x1.shape, " with ", x2.shape,
        x1.shape.size() == x2.shape.size() && (has_unknowns(x1.shape) || has_unknowns(x2.shape))
            ? ", unless they agree when they arrive"
            : "");
  for (std::size_t i = 1; i < norm.inputs.size(); ++i) {
    if (norm.inputs[i] == kAbsent)
      return concat("the fused operator needs ", norm.rules->inputs[i].name);
  }
  return weights_may_need_sum(program, norm) ? "the weights may depend on the sum" : "";
}

void fuse_add(Program& program, Node& norm, const PassContext& context) {
  const ValueId sum = norm.inputs[0];
  Node& add = program.producer(sum);
  if ((add.is("AddRmsNorm") || add.is("AddRmsNormCast") || add.is("AddLayerNorm")) &&
      add.outputs.back() == sum)
    return context.refused({&add, &norm}, "the sum is made by another norm already");
  if (!add.is("Add")) return;
  if (const std::string why = obstacle_to_fusing(program, add, norm); !why.empty())
    return context.refused({&add, &norm}, why);

  // Alone, a norm is the same with `once` as with `unfused`. Fused, it would skip the Add's
  // rounding.
  if (norm.is("RmsNorm") && norm.attribute<std::string_view>("rounding") == "once")
    norm.set_attribute("rounding", Rounding::unfused);
  norm.erase_attribute("axes");
  norm.rules = &find_operator(norm.is("RmsNorm") ? "AddRmsNorm" : "AddLayerNorm");
  norm.inputs[0] = add.inputs[1];
  norm.inputs.insert(norm.inputs.begin(), add.inputs[0]);
  norm.inputs.resize(norm.rules->inputs.size(), kAbsent);
  norm.outputs.push_back(sum);
  program.set_outputs(norm, norm.outputs);
  --program.values[sum].readers;
  add.is_removed = true;
  norm.absorb(add);
  context.applied(
      {&add, &norm}, "they become ", norm.op(),
      caveat(compare_shapes(program.desc(add.inputs[0]).shape, program.desc(add.inputs[1]).shape)));
}

void fuse_cast(Program& program, Node& cast, const PassContext& context) {
  const ValueId y = cast.inputs[0];
  Node& norm = program.producer(y);
  if (widened_from(program, cast.outputs[0]) == kAbsent || norm.outputs[0] != y) return;
  if (is_plain_norm(norm) || norm.is("AddLayerNorm"))
    return context.refused({&norm, &cast}, norm.op(),
                           " has no float32 output; AddRmsNorm alone gets one");
  if (!norm.is("AddRmsNorm")) return;
  if (norm.attribute<std::string_view>("rounding") == "once")
    return context.refused({&norm, &cast}, "with `once`, y1 is not the rounded y");

  norm.rules = &find_operator("AddRmsNormCast");
  norm.outputs.insert(norm.outputs.begin(), cast.outputs[0]);
  program.set_outputs(norm, norm.outputs);
  --program.values[y].readers;
  cast.is_removed = true;
  norm.absorb(cast);
  context.applied({&norm, &cast}, "they become AddRmsNormCast");
}

}  // namespace

void fuse_norms(Program& program, const PassContext& context) {
  program.sweep([&](Node& node) {
    if (is_plain_norm(node)) fuse_add(program, node, context);
    if (node.is("Cast")) fuse_cast(program, node, context);
  });
  // Other readers of a sum may have come before its norm.
  program.sort();
}

}  // namespace normfuse::graph
