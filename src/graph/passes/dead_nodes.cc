#include "graph/passes/passes.h"

namespace normfuse::graph {

void remove_dead_nodes(Program& program, const PassContext& context) {
  program.sweep([&](Node& node) {
    if (node.kind != NodeKind::input && !program.is_read(node)) program.remove(node);
  });
  // It is the first pass, so all that is gone is its doing.
  for (const Node& node : program.nodes) {
    if (node.is_removed) context.applied({&node}, "removed, since no output needs it");
  }
}

}  // namespace normfuse::graph
