// What is checked at every run, before any node writes.
#pragma once

#include "graph/execution.h"

namespace normfuse::graph {

/// Their addresses, and the declared ranges. Their descs are those that `program` was made for.
void check_feeds(const Program& program, std::span<const ConstTensorView> feeds);

void check_outputs(const Program& program, std::span<const TensorView> outputs);

/// For outputs and a workspace that the caller brings.
void check_overlaps(const Program& program, const Memory& memory);

}  // namespace normfuse::graph
