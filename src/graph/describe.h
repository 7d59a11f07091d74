#pragma once

#include "graph/execution.h"

namespace normfuse::graph {

/// An optimised program in the public terms.
Schedule describe(const Program& program);
/// With the figures that need known shapes.
Schedule describe(const Execution& execution);

}  // namespace normfuse::graph
