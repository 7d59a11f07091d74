// The rules that tie one tensor's shape to another's. They take unknown lengths and ranks.
#pragma once

#include "normfuse/dims.h"
#include "prototype/checked_call.h"

namespace normfuse {

inline bool has_unknown_rank(const Dims& shape) {
  return shape.size() == 1 && shape[0] == kUnknownRank;
}

bool has_known_ranks(const CheckedCall& call);

/// Checks the inputs against each other, fills in unknown lengths, and finds the axes of a row.
void match_input_shapes(CheckedCall& call);

/// After that: the shape that a port's rule gives it, and a check against it.
Dims shape_by_rule(const CheckedCall& call, const PortRules& port);
void match_shape_by_rule(const CheckedCall& call, const PortRules& port, const Dims& given);

}  // namespace normfuse
