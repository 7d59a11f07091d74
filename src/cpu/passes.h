// The passes over a tile, of which every tiling mode is a schedule. A norm is one or two stages
// that sum, and then a pass that writes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"
#include "cpu/tile.h"

namespace normfuse::cpu {

using SumPass = void (*)(const NormMath&, const Tile&, RowStatistics&);
/// Turns the sums of `rows` rows into statistics, and returns whether all are fast. It may read the
/// sums of `rows` rounded up to 8.
using FinishPass = bool (*)(const NormMath&, std::int64_t rows, RowStatistics&);
/// Writes every output but the statistics. The tile's rows are those of the statistics from
/// `first_row` on.
using WritePass = void (*)(const NormMath&, const Tile&, const RowStatistics&,
                           std::int64_t first_row);

struct Stage {
  SumPass sum;
  FinishPass finish;
};

struct Passes {
  /// The second is for rows that the first leaves unfinished, and null but for LayerNorm.
  std::array<Stage, 2> stages;
  WritePass write;
};

struct PassVariant {
  bool streaming;
  /// Write two rows per step.
  bool row_pairs;
  /// Rows are at most one chunk long.
  bool short_rows;
  /// Prefetch x and y from the last level. Only for float32 with no add.
  bool from_last_level;
};

std::array<Stage, 2> find_norm_stages(const Target& target, const NormMath& math,
                                      PassVariant variant);
WritePass find_norm_write(const Target& target, const NormMath& math, PassVariant variant);
Passes find_grad_passes(const Target& target, const NormMath& math, PassVariant variant);

}  // namespace normfuse::cpu
