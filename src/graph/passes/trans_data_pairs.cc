#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace normfuse::graph {

void remove_trans_data_pairs(Program& program, const PassContext& context) {
  program.sweep([&](Node& back) {
    if (!back.is("TransData")) return;
    const Node& there = program.producer(back.inputs[0]);
    if (!there.is("TransData")) return;
    const TensorDesc& start = program.desc(there.inputs[0]);
    const TensorDesc& end = program.desc(back.outputs[0]);
    if (start.format != end.format) return;
    const Likeness likeness = compare_shapes(start.shape, end.shape);
    if (start.format == Format::nc1hwc0) {
      context.refused({&there, &back}, "it starts from NC1HWC0, whose padding it sets to zero");
    } else if (likeness == Likeness::different) {
      context.refused({&there, &back}, "it turns ", start.shape, " into ", end.shape);
    } else {
      context.applied({&there, &back}, "the round trip from ", start.format, " is removed",
                      caveat(likeness));
      program.bypass(back, there.inputs[0]);
    }
  });
}

}  // namespace normfuse::graph
