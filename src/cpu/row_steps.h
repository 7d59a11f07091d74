// What the row engine does alike for groups of rows and for pieces of one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/row_engine.h"

namespace normfuse::cpu {

// Enough to hide the wait for rstd, and few enough that reads and writes stay mixed.
inline constexpr std::int64_t kGroupElements = 2048;
inline constexpr std::int64_t kPage = 4096;

inline std::uintptr_t distance_in_page(const std::byte* from, const std::byte* to) {
  return (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % kPage;
}

// A load waits for an earlier store whose address has the same last 12 bits, and a streaming store
// takes long. So an output that lies a little ahead of what is read for it, as an allocator tends
// to put the next block, would be written at a third of the speed. In reverse it lies behind.
inline bool needs_reversal(const NormMath& math, const Tile& tile) {
  constexpr std::uintptr_t kReach = 512;
  int votes = 0;
  const auto vote = [&](const std::byte* source, int weight) {
    const std::uintptr_t ahead = distance_in_page(source, tile.data[kY]);
    if (source == nullptr || ahead == 0) return;
    votes += ahead <= kReach ? weight : ahead >= kPage - kReach ? -weight : 0;
  };
  vote(tile.values(math).first, 2);
  if (!math.stores_x_first()) vote(tile.data[kX2], 2);
  vote(tile.data[kGamma], 1);
  vote(tile.data[kBeta], 1);
  return votes > 0;
}

inline void clear_sums(RowStatistics& statistics, std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; row += 8) {
    std::fill_n(&statistics.sum[row], 8, 0.0);
    std::fill_n(&statistics.products[row], 8, 0.0);
  }
}

inline void advance(Tile& tile, std::int64_t rows) {
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    tile.data[operand] += rows * tile.row_stride[operand];
  }
}

// Returns whether all rows are fast. `sum(pass)` runs a summing pass over them.
template <class Sum>
bool RowEngine::find_statistics(std::int64_t rows, RowStatistics& statistics,
                                const Sum& sum) const {
  for (const Stage& stage : passes_.stages) {
    if (stage.sum == nullptr) break;
    if (&stage != passes_.stages.data()) {
      // A row that is done keeps its centre, and so its bits, whatever its neighbours need.
      for (std::int64_t row = 0; row < rows; ++row) {
        if (statistics.is_fast[row] != 0) statistics.mean[row] = 0;
      }
    }
    clear_sums(statistics, rows);
    sum(stage.sum);
    if (stage.finish(math_, rows, statistics)) return true;
  }
  return false;
}

}  // namespace normfuse::cpu
