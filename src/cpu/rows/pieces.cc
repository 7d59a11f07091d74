// Rows that are taken a piece at a time: in SplitD, or when they are too wide for the caches or to
// be gathered whole.
#include "cpu/rows/pieces.h"

#include <algorithm>

#include "core/parallel.h"
#include "cpu/rows/weight_sums.h"

namespace normfuse::cpu {
namespace {

std::int64_t chunks_in(std::int64_t cols) { return (cols + kChunk - 1) / kChunk; }

}  // namespace

std::size_t RowEngine::split_workspace_size(std::int64_t cols) {
  return static_cast<std::size_t>(chunks_in(cols)) * 2 * sizeof(double);
}

bool RowEngine::sum_in_pieces(const Tile& row, RowStatistics& statistics,
                              const Context& context) const {
  statistics.mean[0] = 0;
  return find_statistics(row, statistics, [&](SumPass pass, const Tile& tile, RowStatistics& sums) {
    if (is_split()) return sum_split(pass, tile, sums, context);
    Pieces(*this, tile).for_each(0, tile.cols, [&](const Tile& piece) {
      pass(operands_, piece, sums);
    });
  });
}

bool RowEngine::sum_rows(const Addresses& base, std::int64_t rows, RowStatistics& statistics,
                         const Context& context) const {
  parallel_ranges(context.pool, row_threads(), rows, [&](auto first, auto last) {
    for (std::int64_t row = first; row < last; ++row) {
      RowStatistics own;
      statistics.is_fast[row] =
          sum_in_pieces(layout_.run_at(base, row, row + 1), own, context) ? 1 : 0;
      statistics.mean[row] = own.mean[0];
      statistics.mean_product[row] = own.mean_product[0];
    }
  });
  return std::count(statistics.is_fast.begin(), statistics.is_fast.begin() + rows, 0) == 0;
}

void RowEngine::write_strip(const Addresses& base, std::int64_t rows,
                            const RowStatistics& statistics, std::int64_t first,
                            std::int64_t count) const {
  Tile tile = layout_.run_at(base, 0, rows);
  tile.cols = count;
  tile.odd_plane = WeightSums::odd_plane(operands_.dtype, count);
  for (const Operand input : reread_) tile.data[input] += first * column_bytes_[input];
  for (const Operand output : written_) tile.data[output] += first * column_bytes_[output];
  aim_at(tile, tile);
  for (Rows& next : tile.next) next.first += count / 2 * size_of(operands_.dtype);
  passes_.write(operands_, tile, statistics, 0);
}

// For SplitD, and for a row that is too wide or must be gathered.
void RowEngine::run_row_in_pieces(const Tile& row, const Context& context) const {
  RowStatistics statistics;
  if (!sum_in_pieces(row, statistics, context) && run_hard_row(row, statistics, 0)) return;
  const auto write = [&](const Tile& piece) { passes_.write(operands_, piece, statistics, 0); };
  const bool is_cut = is_split() && formula_.pairing == Pairing::none;
  write_row(row, write, context.pool, is_cut ? tiling().threads : 1);
  store_statistics(row, statistics.mean.data(), statistics.rstd.data());
}

void RowEngine::write_row(const Tile& row, PieceWriter write, ThreadPool* pool, int threads) const {
  if (schedule_.is_staged) return quantise_row(row, write, pool, threads);
  parallel_ranges(pool, threads, chunks_in(row.cols), [&](std::int64_t first, std::int64_t last) {
    write_pieces(row, first * kChunk, std::min(last * kChunk, row.cols), write);
    if (is_split()) finish_thread();
  });
}

void RowEngine::write_pieces(const Tile& row, std::int64_t first, std::int64_t last,
                             PieceWriter write) const {
  Pieces(*this, row, /*is_writing=*/true).for_each(first, last, write);
}

// Threads take whole chunks, and each chunk's sums are kept apart, so the cut leaves no trace.
void RowEngine::sum_split(SumPass pass, const Tile& row, RowStatistics& statistics,
                          const Context& context) const {
  const std::int64_t chunks = chunks_in(row.cols);
  auto* chunk_sums = reinterpret_cast<double*>(context.workspace.data());
  parallel_ranges(context.pool, tiling().threads, chunks, [&](auto first, auto last) {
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

// Each chunk poses as a row, so that it gets sums of its own. So its weights move on too.
void RowEngine::sum_chunks(SumPass pass, Tile piece, float mean, double* chunk_sums) const {
  for (Operand i = 0; i < kMostOperands; ++i) piece.row_stride[i] = kChunk * column_bytes_[i];
  RowStatistics statistics;
  statistics.mean.fill(mean);
  for (std::int64_t left = piece.cols;; piece.advance(piece.rows)) {
    piece.cols = std::min(left, kChunk);
    piece.rows = std::min(left / piece.cols, kMaxTileRows);
    statistics.clear_sums(piece.rows);
    aim_at(piece, piece);
    pass(operands_, piece, statistics);
    for (std::int64_t chunk = 0; chunk < piece.rows; ++chunk) {
      *chunk_sums++ = statistics.sum[chunk];
      *chunk_sums++ = statistics.products[chunk];
    }
    left -= piece.rows * piece.cols;
    if (left == 0) return;
  }
}

}  // namespace normfuse::cpu
