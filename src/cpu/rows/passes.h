// The passes over a tile, of which every schedule is made. An operator is one or two passes that
// sum, each followed by a finish, and then a pass that writes.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/rows/schedule.h"
#include "cpu/rows/tile.h"
#include "cpu/targets.h"

namespace normfuse::cpu {

using SumPass = void (*)(const Facts&, const Tile&, RowStatistics&);
/// Writes every output but the statistics. The tile's rows are those of the statistics from
/// `first_row` on.
using WritePass = void (*)(const Facts&, const Tile&, const RowStatistics&, std::int64_t first_row);
using SpoiltPass = void (*)(const Facts&, const Tile&);

struct FastPasses {
  /// The second is for rows whose mean is far from 0. It is null but for kMeanAndVariance,
  /// and so is the first for kNoStatistic.
  std::array<SumPass, 2> sums;
  WritePass write;
  bool is_tuned;
  /// For a part of a gradient's row that holds an Inf or a NaN. Not every target has it.
  SpoiltPass write_spoilt = nullptr;
};

/// For a part of one row, whose first fast pass has run.
struct SlowPasses {
  void (*sum)(const Facts&, const Tile&, ExactStatistics&);
  void (*write)(const Facts&, const Tile&, const ExactStatistics&);
};

struct FinishSettings {
  double cols;
  double inverse_cols;
  double epsilon;
};

/// Turns the sums of `rows` rows into statistics, and returns whether all are fast. It may read the
/// sums of `rows` rounded up to 8.
using Finish = bool (*)(const FinishSettings&, std::int64_t rows, RowStatistics&);

/// One for each pass that sums.
std::array<Finish, 2> find_finishes(const Target& target, Statistic statistic);
void finish_exactly(Statistic statistic, const FinishSettings& settings, bool is_last,
                    ExactStatistics& row);

}  // namespace normfuse::cpu
