// What the adapter asks of a graph beyond the library's rules. Both take the graph as it was
// written, so that no rewrite hides a node or brings in one that a product lacks.
#pragma once

#include "ge/translation.h"
#include "normfuse/schedule.h"

namespace normfuse::cann {

/// Refuses a desc or a TensorType that contradicts the inference. An unknown contradicts nothing.
void check_claims(const Translation& graph, const Schedule& written);

/// The shapes must be known.
void check_product(const Translation& graph, const Schedule& written, Product product);

}  // namespace normfuse::cann
