// Tier C: kernels widen as they load and round as they store, so a cast beside one costs nothing.
#include <algorithm>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "support/dtypes.h"

namespace normfuse::graph {
namespace {

void fold_widening(Program& program, Node& node, std::size_t input, const PassContext& context) {
  context.applied({&program.producer(node.inputs[input]), &node},
                  "the widening folds into the load of ", node.rules->inputs[input].name);
  skip_widening(program, node, input);
}

void fold_operands(Program& program, Node& node, const PassContext& context) {
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (widened_from(program, node.inputs[i]) != kAbsent) fold_widening(program, node, i, context);
  }
}

bool is_forward_norm(const Node& node) {
  return is_plain_norm(node) || node.is("AddRmsNorm") || node.is("AddRmsNormCast") ||
         node.is("AddLayerNorm");
}

bool may_load_narrow(const Program& program, const Node& norm, std::size_t input) {
  const DType narrow = program.dtype(widened_from(program, norm.inputs[input]));
  if (narrow == DType::none || (is_plain_norm(norm) && input == 0)) return false;
  const DType first = program.dtype(norm.inputs[0]);
  // Two addends that are alike would have their sum rounded.
  if (!is_plain_norm(norm) && input < 2) return narrow != program.dtype(norm.inputs[1 - input]);
  // Beside 16 bits, AddRmsNormCast takes no other 16-bit weights.
  return narrow == first || first == DType::float32;
}

void fold_norm_inputs(Program& program, Node& norm, const PassContext& context) {
  for (std::size_t i = 0; i < norm.inputs.size(); ++i) {
    if (may_load_narrow(program, norm, i)) fold_widening(program, norm, i, context);
  }
}

// Why the producer of a cast's input cannot store the cast's result itself. Empty if it can.
std::string obstacle(const Program& program, const Node& producer, const Node& cast) {
  const DType from = program.dtype(cast.inputs[0]);
  const DType to = program.dtype(cast.outputs[0]);
  if (!is_float_type(to)) return concat(producer.op(), " cannot store ", to);
  if (from != DType::float32) return concat(producer.op(), " has to round to ", from, " first");
  if (!is_plain(cast)) return "the cast does more than round to nearest";
  if (program.values[cast.inputs[0]].readers > 1) return "something else reads the float32 result";
  return producer.is("AddRmsNormCast") ? "y1 is always float32" : "";
}

void fold_narrowing(Program& program, Node& cast, const PassContext& context) {
  Node& producer = program.producer(cast.inputs[0]);
  const DType dtype = program.dtype(cast.outputs[0]);
  // A widening after a norm is the business of fuse_norms.
  const bool is_norm = is_forward_norm(producer) && dtype != DType::float32;
  if ((!is_arithmetic(producer) && !is_norm) || producer.outputs[0] != cast.inputs[0] ||
      dtype == program.dtype(cast.inputs[0])) {
    return;
  }
  if (const std::string why = obstacle(program, producer, cast); !why.empty())
    return context.refused({&producer, &cast}, why);
  // Between two float16 casts a norm sums and rounds just as the float16 norm does. A bfloat16 one
  // sums in another order.
  const bool becomes_narrow = is_plain_norm(producer) && dtype == DType::float16 &&
                              program.dtype(widened_from(program, producer.inputs[0])) == dtype;
  if (becomes_narrow) fold_widening(program, producer, 0, context);
  context.applied({&producer, &cast}, "the narrowing to ", dtype, " folds into the store");
  if (becomes_narrow) {
    narrow_result(program, producer, dtype);
  } else {
    set_result_dtype(program, producer, dtype);
  }
  producer.absorb(cast);
  program.bypass(cast, cast.inputs[0]);
}

}  // namespace

void fold_casts(Program& program, const PassContext& context) {
  program.sweep([&](Node& node) {
    if (is_arithmetic(node)) fold_operands(program, node, context);
    if (is_forward_norm(node)) fold_norm_inputs(program, node, context);
    if (node.is("Cast")) fold_narrowing(program, node, context);
  });
  program.sweep([&](const Node& norm) {
    for (std::size_t i = 0; is_forward_norm(norm) && i < norm.inputs.size(); ++i) {
      if (widened_from(program, norm.inputs[i]) == kAbsent) continue;
      context.refused({&program.producer(norm.inputs[i]), &norm}, "with a 16-bit ",
                      norm.rules->inputs[i].name, " the norm would round or sum in another way");
    }
  });
}

}  // namespace normfuse::graph
