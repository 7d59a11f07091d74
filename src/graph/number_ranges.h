// Which numbers a dtype holds, and which a tensor does.
#pragma once

#include <optional>
#include <string>

#include "normfuse/graph.h"
#include "support/dtypes.h"

namespace normfuse::graph {

/// Whether `holder` has every value of `dtype` that lies in the range.
bool holds(DType holder, DType dtype, std::optional<IntegerRange> range = {});

/// An element of an integer tensor that lies outside the range.
std::optional<std::int64_t> find_outlier(const ConstTensorView& tensor, IntegerRange range);

/// "0 to 9".
std::string text_of_range(IntegerRange range);

}  // namespace normfuse::graph
