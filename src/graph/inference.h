// dtypes, shapes and formats through a graph. All of it needs the default floating-point mode.
#pragma once

#include "graph/program.h"
#include "prototype/checked_call.h"

namespace normfuse::graph {

/// Refuses what no feed could match.
void check_declaration(const Node& input, const TensorDesc& desc);

/// Checks each node, and describes its outputs. For a program that no pass has changed.
void infer_nodes(Program& program, Unknowns unknowns);

/// The program for feeds like these, which must match the declarations.
Program specialise(Program declared, ListView<TensorDesc> feeds);

}  // namespace normfuse::graph
