// Rows that are taken a piece at a time: in SplitD, when gathered or very wide, and on the slow
// path.
#include <algorithm>

#include "core/parallel.h"
#include "cpu/row_steps.h"
#include "cpu/slow_row.h"
#include "cpu/weight_sums.h"

namespace normfuse::cpu {
namespace {

std::int64_t chunks_in(std::int64_t cols) { return (cols + kChunk - 1) / kChunk; }

}  // namespace

// Walks columns of one row as dense tiles: all at once, chunk by chunk where an input is gathered,
// or in pieces that each prefetch the next.
class RowEngine::Pieces {
 public:
  Pieces(const RowEngine& engine, const Tile& row, bool is_writing = false)
      : engine_(engine), row_(row), is_writing_(is_writing) {}

  template <class Visit>
  void for_each(std::int64_t first, std::int64_t last, const Visit& visit) {
    const std::int64_t most = engine_.any_gathered_  ? kChunk
                              : engine_.is_too_wide_ ? kGroupElements
                                                     : last - first;
    for (std::int64_t column = first; column < last; column += most) {
      visit(piece(column, std::min(most, last - column)));
    }
  }

 private:
  Tile piece(std::int64_t first, std::int64_t count) {
    Tile tile = row_;
    tile.cols = count;
    for (std::size_t operand = 0; operand < kRowOperands; ++operand) {
      if (operand < kInputs && engine_.gathered_[operand]) {
        tile.data[operand] = staging_[operand].data();
        gather(*engine_.descs_[operand], engine_.row_axes_, row_.data[operand], first, count,
               tile.data[operand]);
      } else if (engine_.math_.backward && (operand == kDGammaSums || operand == kDBetaSums)) {
        tile.data[operand] += engine_.math_.slot_of(first) * engine_.size_of_element(operand);
      } else {
        tile.data[operand] += first * engine_.size_of_element(operand);
      }
    }
    std::copy_n(tile.data.begin(), kPerRowInputs, tile.next.begin());
    if (engine_.is_too_wide_) aim_along_row(tile);
    return tile;
  }

  // At the first half of the next piece, in what this pass reads. The hardware does the rest.
  void aim_along_row(Tile& tile) const {
    const NormMath& math = engine_.math_;
    if (is_writing_ && !math.backward && !math.stores_x_last())
      tile.next = {tile.values(math).first, tile.data[kGamma]};
    const std::int64_t ahead = tile.cols * engine_.size_of_element(kX1) / (is_writing_ ? 2 : 1);
    tile.is_written_in_reverse = is_writing_ && needs_reversal(math, tile);
    for (std::byte*& next : tile.next) {
      if (next != nullptr) next += ahead;
    }
  }

  const RowEngine& engine_;
  const Tile& row_;
  bool is_writing_;
  alignas(64) std::array<std::array<std::byte, kChunk * sizeof(float)>, kInputs> staging_;
};

std::size_t RowEngine::split_workspace_size(std::int64_t cols) {
  return static_cast<std::size_t>(chunks_in(cols)) * 2 * sizeof(double);
}

bool RowEngine::sum_in_pieces(const Tile& row, RowStatistics& statistics,
                              const Context& context) const {
  statistics.mean[0] = 0;
  return find_statistics(1, statistics, [&](SumPass pass) {
    if (tiling_.mode == TilingMode::split_d) return sum_split(pass, row, statistics, context);
    Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece) {
      pass(math_, piece, statistics);
    });
  });
}

bool RowEngine::is_one_tile() const {
  return !any_gathered_ && layout_.run_at({}, 0, tiling_.rows).rows == tiling_.rows;
}

bool RowEngine::sum_rows(const Addresses& base, RowStatistics& statistics,
                         const Context& context) const {
  const bool split = tiling_.mode == TilingMode::split_d;
  parallel_ranges(context.pool, split ? 1 : tiling_.threads, tiling_.rows,
                  [&](auto first, auto last) {
                    for (std::int64_t row = first; row < last; ++row) {
                      RowStatistics own;
                      statistics.is_fast[row] =
                          sum_in_pieces(layout_.run_at(base, row, row + 1), own, context) ? 1 : 0;
                      statistics.mean_g[row] = own.mean_g[0];
                      statistics.mean_gh[row] = own.mean_gh[0];
                    }
                  });
  return std::count(statistics.is_fast.begin(), statistics.is_fast.begin() + tiling_.rows, 0) == 0;
}

void RowEngine::write_columns(const Addresses& base, const RowStatistics& statistics,
                              std::int64_t first, std::int64_t count) const {
  Tile tile = layout_.run_at(base, 0, tiling_.rows);
  tile.cols = count;
  for (const Operand operand : {kX1, kDy, kDResidual, kGamma, kDx})
    tile.data[operand] += first * size_of_element(operand);
  for (std::size_t input = 0; input < kPerRowInputs; ++input)
    tile.next[input] = tile.data[input] + count / 2 * size_of_element(input);
  NormMath math = math_;
  math.odd_plane = WeightSums::odd_plane(math.dtype(), count);
  passes_.write(math, tile, statistics, 0);
}

// For SplitD, and for a row that is too wide or must be gathered.
void RowEngine::run_row_in_pieces(const Tile& row, const Context& context) const {
  const bool split = tiling_.mode == TilingMode::split_d;
  RowStatistics statistics;
  if (!sum_in_pieces(row, statistics, context)) return run_slow_row(row);
  const auto write_chunks = [&](std::int64_t first, std::int64_t last) {
    Pieces(*this, row, /*is_writing=*/true)
        .for_each(first * kChunk, std::min(last * kChunk, row.cols),
                  [&](const Tile& piece) { passes_.write(math_, piece, statistics, 0); });
    if (split) finish_thread();
  };
  parallel_ranges(context.pool, split ? tiling_.threads : 1, chunks_in(row.cols), write_chunks);
  store_statistics(row, statistics.mean.data(), statistics.rstd.data());
}

// Threads take whole chunks, and each chunk's sums are kept apart, so the cut leaves no trace.
void RowEngine::sum_split(SumPass pass, const Tile& row, RowStatistics& statistics,
                          const Context& context) const {
  const std::int64_t chunks = chunks_in(row.cols);
  auto* chunk_sums = reinterpret_cast<double*>(context.workspace.data());
  parallel_ranges(context.pool, tiling_.threads, chunks, [&](auto first, auto last) {
    double* sums = chunk_sums + 2 * first;
    Pieces(*this, row)
        .for_each(first * kChunk, std::min(last * kChunk, row.cols), [&](const Tile& piece) {
          sum_chunks(pass, piece, statistics.mean[0], sums);
          sums += 2 * chunks_in(piece.cols);
        });
  });
  for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
    statistics.sum[0] += chunk_sums[2 * chunk];
    statistics.products[0] += chunk_sums[2 * chunk + 1];
  }
}

// Each chunk poses as a row, so that it gets sums of its own. Weights go with the column rather
// than the row, so a pass that reads any takes one chunk at a time.
void RowEngine::sum_chunks(SumPass pass, Tile piece, float mean, double* chunk_sums) const {
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    piece.row_stride[operand] = operand < kRowOperands ? kChunk * size_of_element(operand) : 0;
  }
  RowStatistics statistics;
  statistics.mean.fill(mean);
  for (std::int64_t left = piece.cols;; advance(piece, piece.rows)) {
    piece.cols = std::min(left, kChunk);
    piece.rows = std::min(left / piece.cols, math_.backward ? 1 : kMaxTileRows);
    clear_sums(statistics, piece.rows);
    std::copy_n(piece.data.begin(), kPerRowInputs, piece.next.begin());
    pass(math_, piece, statistics);
    for (std::int64_t chunk = 0; chunk < piece.rows; ++chunk) {
      *chunk_sums++ = statistics.sum[chunk];
      *chunk_sums++ = statistics.products[chunk];
    }
    left -= piece.rows * piece.cols;
    if (left == 0) return;
  }
}

[[gnu::cold]] void RowEngine::run_slow_row(const Tile& row) const {
  Pieces pieces(*this, row);
  SlowRow slow(math_);
  for (const Stage& stage : passes_.stages) {
    if (stage.sum == nullptr) break;
    pieces.for_each(0, row.cols, [&](const Tile& piece) { slow.sum(piece); });
    slow.finish();
  }
  pieces.for_each(0, row.cols, [&](const Tile& piece) { slow.write(piece); });
  const float mean = slow.mean();
  const float rstd = slow.rstd();
  store_statistics(row, &mean, &rstd);
}

}  // namespace normfuse::cpu
