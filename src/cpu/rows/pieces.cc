// Rows that are taken a piece at a time: in SplitD, when gathered or very wide, and on the slow
// path.
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "core/parallel.h"
#include "cpu/rows/engine.h"
#include "cpu/rows/weight_sums.h"
#include "normfuse/half.h"

namespace normfuse::cpu {
namespace {

std::int64_t chunks_in(std::int64_t cols) { return (cols + kChunk - 1) / kChunk; }

template <class T>
bool are_finite(const std::byte* values, std::int64_t count) {
  return std::ranges::all_of(std::span(reinterpret_cast<const T*>(values), count),
                             [](T value) { return std::isfinite(float(value)); });
}

}  // namespace

// Walks columns of one row as dense tiles: all at once, chunk by chunk where an input is gathered,
// or in pieces that each prefetch the next.
class RowEngine::Pieces {
 public:
  Pieces(const RowEngine& engine, const Tile& row, bool is_writing = false)
      : engine_(engine), row_(row), piece_(row), is_writing_(is_writing) {}

  template <class Visit>
  void for_each(std::int64_t first, std::int64_t last, const Visit& visit) {
    for_each(first, last, engine_.tiling().piece_cols, visit);
  }

  template <class Visit>
  void for_each(std::int64_t first, std::int64_t last, std::int64_t piece_cols,
                const Visit& visit) {
    const std::int64_t most = piece_cols != 0 ? piece_cols : last - first;
    for (std::int64_t column = first; column < last; column += most) {
      visit(piece(column, std::min(most, last - column)));
    }
  }

 private:
  const Tile& piece(std::int64_t first, std::int64_t count) {
    Tile& tile = piece_;
    tile.cols = count;
    const OperandTable& operands = engine_.operands_;
#pragma GCC unroll 16
    for (Operand i = 0; i < kMostOperands; ++i)
      tile.data[i] = row_.data[i] + first * engine_.column_bytes_[i];
    for (const Operand i : engine_.summed_)
      tile.data[i] += slot_of_column(first, tile.odd_plane) * sizeof(float);
    for (const Operand i : engine_.gathered_) {
      tile.data[i] = gathered_[i].data();
      gather(*operands.descs[i], operands.row_axes, row_.data[i], first, count, tile.data[i]);
    }
    engine_.aim_at(tile, tile);
    if (engine_.schedule_.prefetch == Prefetch::next_piece) aim_along_row(tile);
    return tile;
  }

  // At the first half of the next piece, in what this pass reads. The hardware does the rest.
  void aim_along_row(Tile& tile) const {
    const OperandList& reread = engine_.reread_;
    for (std::size_t i = 0; is_writing_ && i < kMostPrefetched; ++i)
      tile.next[i] = tile.rows_of(reread[i < reread.size() ? i : 0]);
    tile.is_written_in_reverse = is_writing_ && engine_.needs_reversal(tile);
    const std::int64_t bytes = tile.cols * engine_.column_bytes_[engine_.operands_.lead];
    for (Rows& next : tile.next) next.first += is_writing_ ? bytes / 2 : bytes;
  }

  const RowEngine& engine_;
  const Tile& row_;
  Tile piece_;
  bool is_writing_;
  alignas(64) std::array<std::array<std::byte, kChunk * sizeof(float)>, kMostOperands> gathered_;
};

std::size_t RowEngine::split_workspace_size(std::int64_t cols) {
  return static_cast<std::size_t>(chunks_in(cols)) * 2 * sizeof(double);
}

bool RowEngine::sum_in_pieces(const Tile& row, RowStatistics& statistics,
                              const Context& context) const {
  statistics.mean[0] = 0;
  return find_statistics(1, statistics, [&](SumPass pass) {
    if (is_split()) return sum_split(pass, row, statistics, context);
    Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece) {
      pass(operands_, piece, statistics);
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
  if (!sum_in_pieces(row, statistics, context) && needs_slow_path(row, statistics, 0))
    return run_slow_row(row);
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

// For a row that is not fast. A gradient with huge but finite means may or may not overflow on
// the way to its results. It is tried in a scratch place, since a result may replace an input.
[[gnu::cold]] bool RowEngine::needs_slow_path(const Tile& row, const RowStatistics& statistics,
                                              std::int64_t index) const {
  if (!formula_.statistic.is_of_gradient) return true;
  const double sums = std::abs(statistics.sum[index]) + std::abs(statistics.products[index]);
  if (!(sums * finish_settings_.inverse_cols <= std::numeric_limits<float>::max())) return true;
  constexpr std::int64_t kCols = 64;
  alignas(64) std::array<std::array<std::byte, kCols * sizeof(float)>, kMostOperands> scratch{};
  bool overflows = false;
  Pieces(*this, row).for_each(0, row.cols, kCols, [&](Tile piece) {
    piece.odd_plane = WeightSums::odd_plane(operands_.dtype, kCols);
    for (const OperandList* outputs : {&written_, &summed_}) {
      for (const Operand output : *outputs) piece.data[output] = scratch[output].data();
    }
    passes_.write(operands_, piece, statistics, index);
    for (const Operand output : written_) {
      overflows |=
          !NORMFUSE_FOR_DTYPE(are_finite, operands_.dtypes[output])(piece.data[output], piece.cols);
    }
  });
  return overflows;
}

[[gnu::cold]] void RowEngine::run_slow_row(const Tile& row) const {
  const SlowPasses slow = formula_.find_slow_passes(operands_);
  ExactStatistics exact;
  for (int left = passes_.sums[1] != nullptr ? 2 : 1; left > 0; --left) {
    Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece) {
      slow.sum(operands_, piece, exact);
    });
    finish_exactly(formula_.statistic, finish_settings_, /*is_last=*/left == 1, exact);
  }
  write_row(
      row, [&](const Tile& piece) { slow.write(operands_, piece, exact); }, nullptr, 1);
  const auto mean = static_cast<float>(exact.centre + exact.mean);
  const auto rstd = static_cast<float>(exact.rstd);
  store_statistics(row, &mean, &rstd);
}

}  // namespace normfuse::cpu
