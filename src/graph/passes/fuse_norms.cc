// Add and a norm become one node, and then AddRmsNorm and a widening do. So do RmsNorm and Rope.
#include <algorithm>

#include "api/registry.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "normfuse/norms.h"
#include "prototype/shape_rules.h"

namespace normfuse::graph {
namespace {

bool has_unknowns(const Dims& shape) { return std::ranges::count(shape, kUnknownLength) > 0; }

std::string obstacle_to_fusing(const Program& program, const Node& add, const Node& norm) {
  const TensorDesc& x1 = program.desc(add.inputs[0]);
  const TensorDesc& x2 = program.desc(add.inputs[1]);
  const DType sum = program.dtype(add.outputs[0]);
  if (const auto alpha = add.attribute<float>("alpha"); alpha != 1)
    return concat("alpha is ", alpha, ", not 1");
  if (const DType fused = x1.dtype == x2.dtype ? x1.dtype : DType::float32; sum != fused)
    return concat("it adds ", x1.dtype, " and ", x2.dtype, " into ", sum, ", not ", fused);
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
  const bool may_wait = program.values[add.outputs[0]].readers > 1 &&
                        later_inputs_may_need(program, norm, add.outputs[0]);
  return may_wait ? "the weights may depend on the sum" : "";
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
  const DType dtype = program.dtype(y);
  const TensorDesc& gamma = program.desc(norm.inputs[2]);
  if (program.dtype(norm.inputs[0]) != dtype || program.dtype(norm.inputs[1]) != dtype ||
      (gamma.dtype != dtype && gamma.dtype != DType::float32))
    return context.refused({&norm, &cast}, "AddRmsNormCast does not mix dtypes");
  if (std::ranges::count(norm.attributes, "axes", &Attribute::name) > 0 &&
      (has_unknown_rank(gamma.shape) ||
       norm.attribute<std::int64_t>("axes") != std::ssize(gamma.shape)))
    return context.refused({&norm, &cast}, "the weights may differ by row");

  norm.erase_attribute("axes");
  norm.erase_attribute("dtype");
  norm.rules = &find_operator("AddRmsNormCast");
  norm.outputs.insert(norm.outputs.begin(), cast.outputs[0]);
  program.set_outputs(norm, norm.outputs);
  --program.values[y].readers;
  cast.is_removed = true;
  norm.absorb(cast);
  context.applied({&norm, &cast}, "they become AddRmsNormCast");
}

std::string obstacle_to_turning(const Program& program, const Node& norm, const Node& rope) {
  if (program.values[norm.outputs[0]].readers > 1) return "something else reads the norm's result";
  if (program.dtype(norm.outputs[0]) != program.dtype(norm.inputs[0]))
    return "the norm changes the dtype";
  const Dims& gamma = program.desc(norm.inputs[1]).shape;
  if (norm.attribute<std::int64_t>("axes") != 1 || gamma.size() > 1 || has_unknown_rank(gamma))
    return "the norm or its weights may have more than the last axis";
  const ValueId rstd = norm.outputs[1];
  const bool may_wait =
      program.values[rstd].readers > 0 && later_inputs_may_need(program, rope, rstd);
  return may_wait ? "the angles may depend on rstd" : "";
}

void fuse_rope(Program& program, Node& rope, const PassContext& context) {
  Node& norm = program.producer(rope.inputs[0]);
  if (!norm.is("RmsNorm") || norm.outputs[0] != rope.inputs[0]) return;
  if (const std::string why = obstacle_to_turning(program, norm, rope); !why.empty())
    return context.refused({&norm, &rope}, why);

  norm.erase_attribute("axes");
  norm.erase_attribute("dtype");
  for (Attribute& attribute : rope.attributes) {
    if (attribute.name == "rounding") attribute.name = "rope_rounding";
  }
  rope.attributes.insert(rope.attributes.end(), norm.attributes.begin(), norm.attributes.end());
  rope.rules = &find_operator("RmsNormRope");
  rope.inputs = {norm.inputs[0], norm.inputs[1], rope.inputs[1], rope.inputs[2]};
  program.set_outputs(rope, {rope.outputs[0], norm.outputs[1]});
  program.values[norm.outputs[0]].readers = 0;
  norm.is_removed = true;
  rope.absorb(norm);
  context.applied({&norm, &rope}, "they become RmsNormRope");
}

}  // namespace

void fuse_norms(Program& program, const PassContext& context) {
  program.sweep([&](Node& node) {
    if (is_plain_norm(node)) fuse_add(program, node, context);
    if (node.is("Cast")) fuse_cast(program, node, context);
    if (node.is("Rope")) fuse_rope(program, node, context);
  });
  // Readers of a sum or of rstd may have come before the node that now makes it.
  program.sort();
}

}  // namespace normfuse::graph
