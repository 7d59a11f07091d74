// For rows that hold Inf or NaN, or whose squares leave the range of float32. It is scalar code in
// float64, which holds the square of any float32, and is the same on every target.
#pragma once

#include "cpu/norm_passes.h"

namespace normfuse::cpu {

// Each takes a tile of one row that has been through the first pass.

/// Adds the tile's squares to `sum`, in index order.
void measure_slowly(const NormMath& math, const Tile& tile, double& sum);

/// rstd in float64, so that y is right even where rstd alone is out of range.
double finish_slowly(const NormMath& math, double sum);

void write_slowly(const NormMath& math, const Tile& tile, double rstd);

}  // namespace normfuse::cpu
