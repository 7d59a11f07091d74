#include "cpu/norm_schedule.h"

#include <algorithm>
#include <cmath>

#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/norm_slow_path.h"

namespace normfuse::cpu {
namespace {

// Enough to hide the wait for rstd, and few enough that reads and writes stay mixed.
constexpr std::int64_t kGroupElements = 2048;
constexpr std::int64_t kMaxGroupRows = 32;
constexpr std::int64_t kGatherCols = 2 * kChunk;
// On the stack. Wider rows store x through the cache even when the other outputs stream.
constexpr std::int64_t kXCopyBytes = 32 << 10;

std::int64_t chunks_in(std::int64_t cols) { return (cols + kChunk - 1) / kChunk; }

std::int64_t rows_per_group(const Tiling& tiling) {
  const std::int64_t rows = kGroupElements / std::max<std::int64_t>(tiling.cols, 1);
  if (tiling.mode == TilingMode::merge_n) return std::clamp<std::int64_t>(rows, 2, kMaxGroupRows);
  if (tiling.mode == TilingMode::multi_n) return std::clamp<std::int64_t>(rows / 2 * 2, 2, 8);
  return 1;
}

}  // namespace

// Walks columns of one row as dense tiles: all at once, or in pieces where an input is gathered.
class NormSchedule::Pieces {
 public:
  Pieces(const NormSchedule& schedule, const Tile& row) : schedule_(schedule), row_(row) {}

  template <class Visit>
  void for_each(std::int64_t first, std::int64_t last, const Visit& visit) {
    const std::int64_t most = schedule_.any_gathered_ ? kGatherCols : last - first;
    for (std::int64_t column = first; column < last; column += most) {
      visit(piece(column, std::min(most, last - column)), column);
    }
  }

 private:
  Tile piece(std::int64_t first, std::int64_t count) {
    Tile tile = row_;
    tile.cols = count;
    for (std::size_t operand = 0; operand < kRstd; ++operand) {
      const TensorDesc& desc = *schedule_.descs_[operand];
      if (operand < kX && schedule_.gathered_[operand]) {
        tile.data[operand] = staging_[operand].data();
        gather(desc, schedule_.row_axes_, row_.data[operand], first, count, tile.data[operand]);
      } else {
        tile.data[operand] += first * static_cast<std::int64_t>(size_of(desc.dtype));
      }
    }
    return tile;
  }

  const NormSchedule& schedule_;
  const Tile& row_;
  alignas(64) std::array<std::array<std::byte, kGatherCols * sizeof(float)>, kX> staging_;
};

NormSchedule::NormSchedule(const NormMath& math, const OperandDescs& descs, std::size_t row_axes,
                           const Tiling& tiling, const Target& target)
    : math_(math),
      descs_(descs),
      row_axes_(row_axes),
      tiling_(tiling),
      layout_(descs, row_axes),
      passes_(find_norm_passes(target, math,
                               {.streaming = tiling.streaming,
                                .row_pairs = tiling.mode == TilingMode::multi_n,
                                .short_rows = tiling.cols <= kChunk})),
      group_rows_(rows_per_group(tiling)) {
  for (std::size_t input = 0; input < kX; ++input) {
    gathered_[input] = !is_dense(*descs[input], row_axes);
    any_gathered_ |= gathered_[input];
  }
}

std::size_t NormSchedule::split_workspace_size(std::int64_t cols) {
  return static_cast<std::size_t>(chunks_in(cols)) * sizeof(double);
}

void NormSchedule::run(const Addresses& base, const Context& context) const {
  if (tiling_.mode == TilingMode::single_n && !any_gathered_) {
    parallel_ranges(context.threads, tiling_.threads, tiling_.rows, [&](auto first, auto last) {
      for (std::int64_t row = first; row < last; ++row) {
        run_one_row(layout_.run_at(base, row, row + 1));
      }
      if (tiling_.streaming) flush_streaming_stores();
    });
    return;
  }
  if (tiling_.mode == TilingMode::split_d) {
    const DefaultFloatMode mode;
    for (std::int64_t row = 0; row < tiling_.rows; ++row) {
      run_split_row(layout_.run_at(base, row, row + 1), context);
    }
    return;
  }
  parallel_ranges(context.threads, tiling_.threads, tiling_.rows,
                  [&](std::int64_t first, std::int64_t last) { run_rows(base, first, last); });
}

[[gnu::noinline]] void NormSchedule::run_rows(const Addresses& base, std::int64_t first,
                                              std::int64_t last) const {
  while (first < last) {
    const Tile run = layout_.run_at(base, first, any_gathered_ ? first + 1 : last);
    if (any_gathered_) {
      run_gathered_row(run);
    } else if (tiling_.streaming) {
      stream_groups(run);
    } else {
      run_groups(run, nullptr);
    }
    first += run.rows;
  }
  if (tiling_.streaming) flush_streaming_stores();
}

// SingleN. In decoding, a layer's gamma has left the caches since the last token, and waiting for
// it takes longer than the arithmetic. Asking for the start of each page sets the hardware's
// prefetcher going during the first pass; asking for more costs time when gamma is there already.
[[gnu::noinline]] void NormSchedule::run_one_row(const Tile& row) const {
  constexpr std::int64_t kPage = 4096;
  const std::int64_t gamma_bytes =
      std::min(row.cols * static_cast<std::int64_t>(size_of(math_.gamma_dtype)), 8 * kPage);
  for (std::int64_t page = 0; page < gamma_bytes; page += kPage) {
    const std::int64_t last = std::min(page + kPage / 4, gamma_bytes);
    for (std::int64_t i = page; i < last; i += 64) __builtin_prefetch(row.data[kGamma] + i, 0, 2);
  }
  double sum = 0;
  passes_.measure(row, &sum);
  const float rstd = finish_row(sum);
  if (rstd == 0) return finish_slow_row(row);
  passes_.write(math_, row, &rstd);
  *row.row<float>(kRstd, 0) = rstd;
}

[[gnu::noinline]] void NormSchedule::stream_groups(const Tile& run) const {
  alignas(64) std::array<std::byte, kXCopyBytes> x_copy;
  const bool fits = run.cols <= kXCopyBytes / group_rows_ / std::int64_t(size_of(math_.dtype));
  run_groups(run, fits ? x_copy.data() : nullptr);
}

// Normal, MultiN and MergeN are this loop, with other group sizes and passes.
void NormSchedule::run_groups(Tile run, std::byte* x_copy) const {
  Tile& group = run;
  group.x_copy = x_copy;
  for (std::int64_t left = run.rows;;) {
    group.rows = std::min(group_rows_, left);
    left -= group.rows;
    group.rows_ahead = std::min(group_rows_, left);

    alignas(64) std::array<double, kMaxGroupRows> sums;
    alignas(64) std::array<float, kMaxGroupRows> rstd;
    for (std::int64_t i = 0; i < group.rows; i += 8) std::fill_n(&sums[i], 8, 0.0);
    passes_.measure(group, sums.data());
    if (finish_group(sums.data(), group.rows, rstd.data())) [[likely]] {
      passes_.write(math_, group, rstd.data());
      for (std::int64_t row = 0; row < group.rows; ++row) *group.row<float>(kRstd, row) = rstd[row];
    } else {
      write_mixed_group(group, rstd.data());
    }
    if (left == 0) return;
    for (std::size_t operand = 0; operand < kOperands; ++operand) {
      group.data[operand] += group.rows * group.row_stride[operand];
    }
  }
}

void NormSchedule::write_mixed_group(const Tile& group, const float* rstd) const {
  for (std::int64_t index = 0; index < group.rows; ++index) {
    const Tile row = rows_of(group, index, 1);
    if (rstd[index] == 0) {
      finish_slow_row(row);
    } else {
      passes_.write(math_, row, &rstd[index]);
      *row.row<float>(kRstd, 0) = rstd[index];
    }
  }
}

Tile NormSchedule::rows_of(const Tile& tile, std::int64_t first, std::int64_t count) const {
  Tile part{{}, tile.row_stride, count, tile.cols, nullptr, 0};
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    part.data[operand] = tile.row<std::byte>(static_cast<Operand>(operand), first);
  }
  return part;
}

void NormSchedule::run_gathered_row(const Tile& row) const {
  double sum = 0;
  Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece, std::int64_t) {
    passes_.measure(piece, &sum);
  });
  const float rstd = finish_row(sum);
  if (rstd == 0) return finish_slow_row(row);
  write_columns(row, 0, row.cols, rstd);
  *row.row<float>(kRstd, 0) = rstd;
}

// Threads take whole chunks, and each chunk's sum is kept apart, so the cut leaves no trace.
[[gnu::noinline]] void NormSchedule::run_split_row(const Tile& row, const Context& context) const {
  const std::int64_t chunks = chunks_in(row.cols);
  auto* chunk_sums = reinterpret_cast<double*>(context.workspace.data());
  const auto column_of = [&](std::int64_t chunk) { return std::min(chunk * kChunk, row.cols); };

  parallel_ranges(context.threads, tiling_.threads, chunks, [&](auto first, auto last) {
    std::fill(chunk_sums + first, chunk_sums + last, 0.0);
    Pieces(*this, row).for_each(column_of(first), column_of(last), [&](Tile piece, auto column) {
      measure_chunks(piece, chunk_sums + column / kChunk);
    });
  });
  double sum = 0;
  for (std::int64_t chunk = 0; chunk < chunks; ++chunk) sum += chunk_sums[chunk];
  const float rstd = finish_row(sum);
  if (rstd == 0) return finish_slow_row(row);
  parallel_ranges(context.threads, tiling_.threads, chunks, [&](auto first, auto last) {
    write_columns(row, column_of(first), column_of(last), rstd);
    if (tiling_.streaming) flush_streaming_stores();
  });
  *row.row<float>(kRstd, 0) = rstd;
}

// Each chunk poses as a row, so that it gets a sum of its own.
void NormSchedule::measure_chunks(Tile piece, double* chunk_sums) const {
  const std::int64_t whole = piece.cols / kChunk;
  const std::int64_t rest = piece.cols % kChunk;
  piece.row_stride.fill(0);
  for (const Operand operand : {kX1, kX2, kX}) {
    piece.row_stride[operand] = kChunk * static_cast<std::int64_t>(size_of(math_.dtype));
  }
  piece.cols = kChunk;
  passes_.measure(rows_of(piece, 0, whole), chunk_sums);
  piece.cols = rest;
  if (rest > 0) passes_.measure(rows_of(piece, whole, 1), chunk_sums + whole);
}

bool NormSchedule::finish_group(const double* sums, std::int64_t count, float* rstd) const {
  if (count > 1) return passes_.finish(math_, sums, count, rstd);
  *rstd = finish_row(*sums);
  return *rstd != 0;
}

// NormPasses::finish for one row, with the same operations and less latency.
float NormSchedule::finish_row(double sum) const {
  const double mean_square = sum * math_.inverse_cols + math_.epsilon;
  const bool fast = mean_square >= kLeastFastMeanSquare && std::isfinite(mean_square);
  return fast ? static_cast<float>(1 / std::sqrt(mean_square)) : 0;
}

void NormSchedule::write_columns(const Tile& row, std::int64_t first, std::int64_t last,
                                 float rstd) const {
  Pieces(*this, row).for_each(first, last, [&](const Tile& piece, std::int64_t) {
    passes_.write(math_, piece, &rstd);
  });
}

[[gnu::cold]] void NormSchedule::finish_slow_row(const Tile& row) const {
  Pieces pieces(*this, row);
  double sum = 0;
  pieces.for_each(0, row.cols,
                  [&](const Tile& piece, std::int64_t) { measure_slowly(math_, piece, sum); });
  const double rstd = finish_slowly(math_, sum);
  pieces.for_each(0, row.cols,
                  [&](const Tile& piece, std::int64_t) { write_slowly(math_, piece, rstd); });
  *row.row<float>(kRstd, 0) = static_cast<float>(rstd);
}

}  // namespace normfuse::cpu
