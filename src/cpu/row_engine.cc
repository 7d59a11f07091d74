#include "cpu/row_engine.h"

#include <algorithm>

#include "core/layout.h"
#include "core/machine.h"
#include "core/parallel.h"
#include "cpu/sequential_output.h"
#include "cpu/slow_row.h"
#include "cpu/weight_sums.h"

namespace normfuse::cpu {
namespace {

// Enough to hide the wait for rstd, and few enough that reads and writes stay mixed.
constexpr std::int64_t kGroupElements = 2048;
// On the stack, for copies of outputs. Wider rows store x through the cache even when the other
// outputs stream.
constexpr std::int64_t kRoomBytes = 32 << 10;
// Longer rows have so few ragged lines that the copy costs more than it saves.
constexpr std::int64_t kMostStagedCols = 256;
// Small groups are prefetched from further ahead: in a strided view, the hardware does not.
constexpr std::int64_t kPrefetchGapBytes = 4096;

constexpr std::int64_t kPage = 4096;

std::uintptr_t distance_in_page(const std::byte* from, const std::byte* to) {
  return (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from)) % kPage;
}

std::int64_t chunks_in(std::int64_t cols) { return (cols + kChunk - 1) / kChunk; }

std::int64_t rows_per_group(const Tiling& tiling) {
  const std::int64_t rows = kGroupElements / std::max<std::int64_t>(tiling.cols, 1);
  if (tiling.mode == TilingMode::merge_n) return std::clamp<std::int64_t>(rows, 2, kMaxTileRows);
  if (tiling.mode == TilingMode::multi_n) return std::clamp<std::int64_t>(rows / 2 * 2, 2, 8);
  return 1;
}

// Whether CrossFetch pays: the tensors take up much of the last level, and a row little of L2.
bool works_from_last_level(const NormMath& math, const Tiling& tiling) {
  if (tiling.streaming || math.dtype() != DType::float32 || math.has(kX2) ||
      tiling.mode == TilingMode::split_d)
    return false;
  const std::int64_t row_bytes = 2 * tiling.cols * std::int64_t{sizeof(float)};
  return row_bytes <= caches().level2 / 8 && row_bytes * tiling.rows > caches().last_level / 4;
}

Passes find_passes(const Target& target, const NormMath& math, const Tiling& tiling, bool is_staged,
                   bool from_last_level) {
  const PassVariant variant{.streaming = tiling.streaming,
                            .row_pairs = tiling.mode == TilingMode::multi_n,
                            .short_rows = tiling.cols <= kChunk,
                            .from_last_level = from_last_level};
  PassVariant writing = variant;
  writing.streaming = variant.streaming && !is_staged;
  if (math.backward)
    return {find_grad_passes(target, math, variant).stages,
            find_grad_passes(target, math, writing).write};
  return {find_norm_stages(target, math, variant), find_norm_write(target, math, writing)};
}

// By the pass that writes.
bool is_written_last(const NormMath& math, Operand output) {
  return math.has(output) &&
         (output == kY || (!math.backward && (output == kYFloat || math.stores_x_last())));
}

// Whether those outputs are contiguous, in short rows that are no whole cache lines.
bool needs_staging(const NormMath& math, const OperandDescs& descs, const Tiling& tiling) {
  const auto is_contiguous = [&](Operand output) {
    return !is_written_last(math, output) || is_dense(*descs[output], descs[output]->shape.size());
  };
  return tiling.streaming && tiling.rows > 1 && tiling.cols <= kMostStagedCols &&
         tiling.cols % 32 != 0 && rows_per_group(tiling) > 1 && is_contiguous(kX) &&
         is_contiguous(kY) && is_contiguous(kYFloat);
}

// A load waits for an earlier store whose address has the same last 12 bits, and a streaming store
// takes long. So an output that lies a little ahead of what is read for it, as an allocator tends
// to put the next block, would be written at a third of the speed. In reverse it lies behind.
bool needs_reversal(const NormMath& math, const Tile& tile) {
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

void clear_sums(RowStatistics& statistics, std::int64_t rows) {
  for (std::int64_t row = 0; row < rows; row += 8) {
    std::fill_n(&statistics.sum[row], 8, 0.0);
    std::fill_n(&statistics.products[row], 8, 0.0);
  }
}

void advance(Tile& tile, std::int64_t rows) {
  for (std::size_t operand = 0; operand < kOperands; ++operand) {
    tile.data[operand] += rows * tile.row_stride[operand];
  }
}

Tile one_row_of(Tile tile, std::int64_t index) {
  advance(tile, index);
  tile.x_copy.first += index * tile.x_copy.stride_bytes;
  tile.rows = 1;
  return tile;
}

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

RowEngine::RowEngine(const NormMath& math, const OperandDescs& descs, std::size_t row_axes,
                     const Tiling& tiling, const Target& target)
    : math_(math),
      descs_(descs),
      row_axes_(row_axes),
      tiling_(tiling),
      layout_(descs, row_axes),
      stream_staged_(find_stream_copy(target, needs_staging(math, descs, tiling))),
      from_last_level_(works_from_last_level(math, tiling)),
      passes_(find_passes(target, math, tiling, stream_staged_ != nullptr, from_last_level_)),
      group_rows_(rows_per_group(tiling)),
      rows_between_(kPrefetchGapBytes /
                    std::max<std::int64_t>(tiling.cols * size_of_element(kX1), 1) / group_rows_ *
                    group_rows_) {
  for (std::size_t input = 0; input < kInputs; ++input) {
    gathered_[input] = descs[input] != nullptr && !is_dense(*descs[input], row_axes);
    any_gathered_ |= gathered_[input];
  }
  is_too_wide_ = tiling.streaming && tiling.mode != TilingMode::split_d && !any_gathered_ &&
                 tiling.cols * size_of_element(kX1) > caches().level2 / 2;
}

std::size_t RowEngine::split_workspace_size(std::int64_t cols) {
  return static_cast<std::size_t>(chunks_in(cols)) * 2 * sizeof(double);
}

void RowEngine::run(const Addresses& base, std::int64_t first, std::int64_t last,
                    const Context& context) const {
  if (first == last) return;
  if (any_gathered_ || is_too_wide_ || tiling_.mode == TilingMode::split_d) {
    for (std::int64_t row = first; row < last; ++row) {
      run_row_in_pieces(layout_.run_at(base, row, row + 1), context);
    }
    return;
  }
  if (tiling_.mode == TilingMode::single_n) prefetch_weights(base);
  if (tiling_.streaming) return stream_groups(base, first, last);
  run_groups(base, first, last, nullptr);
}

void RowEngine::finish_thread() const {
  if (tiling_.streaming) flush_streaming_stores();
}

// In decoding, a layer's weights have left the caches since the last token, and waiting for them
// takes longer than the arithmetic. Asking for the start of each page sets the hardware's
// prefetcher going during the first pass; asking for more costs time when they are there already.
void RowEngine::prefetch_weights(const Addresses& base) const {
  // Or GCC takes this for a function with no effect, and drops the call.
  asm volatile("");
  for (const Operand weights : {kGamma, kBeta}) {
    const std::int64_t bytes = std::min(tiling_.cols * size_of_element(weights), 8 * kPage);
    for (std::int64_t page = 0; page < bytes; page += kPage) {
      const std::int64_t last = std::min(page + kPage / 4, bytes);
      for (std::int64_t i = page; i < last; i += 64) __builtin_prefetch(base[weights] + i, 0, 2);
    }
  }
}

[[gnu::noinline]] void RowEngine::stream_groups(const Addresses& base, std::int64_t first,
                                                std::int64_t last) const {
  alignas(64) std::array<std::byte, kRoomBytes + kPage> room;
  const bool fits = tiling_.cols * size_of_element(kX1) <= kRoomBytes / group_rows_;
  run_groups(base, first, last, fits ? room.data() : nullptr);
}

// Short rows that end inside cache lines would hardly be streamed at all. So the group's outputs
// are built in L1, and each leaves as one run.
void RowEngine::run_group_staged(const Tile& group, std::byte* room) const {
  constexpr std::int64_t kBytesEach = kGroupElements * sizeof(float);
  static_assert(3 * kBytesEach <= kRoomBytes);
  Tile staged = group;
  for (const Operand output : {kX, kY, kYFloat}) {
    if (is_written_last(math_, output))
      staged.data[output] = room + kPage + (output - kX) * kBytesEach;
  }
  run_group(staged);
  for (const Operand output : {kX, kY, kYFloat}) {
    if (is_written_last(math_, output) && (output != kX || math_.keeps_x))
      stream_staged_(staged.data[output], group.data[output],
                     group.rows * group.row_stride[output]);
  }
}

// Every mode but SplitD is this loop, with other group sizes and passes.
void RowEngine::run_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                           std::byte* room) const {
  while (first < last) {
    Tile group = layout_.run_at(base, first, last);
    first += group.rows;
    for (std::int64_t left = group.rows;; advance(group, group.rows)) {
      group.rows = std::min(group_rows_, left);
      left -= group.rows;
      if (room != nullptr && math_.stores_x_first()) {
        // Level with x in its page, so that neither is ahead.
        group.x_copy = {room + distance_in_page(room, group.data[kX]) / 64 * 64,
                        group.cols * size_of_element(kX1)};
      }
      if (tiling_.streaming || from_last_level_) aim_prefetch(group, base, left, first);
      if (tiling_.streaming) group.is_written_in_reverse = needs_reversal(math_, group);
      stream_staged_ != nullptr ? run_group_staged(group, room) : run_group(group);
      if (left == 0) break;
    }
  }
}

// `left` rows follow the group evenly spaced, and then comes the row `next_run`.
void RowEngine::aim_prefetch(Tile& group, const Addresses& base, std::int64_t left,
                             std::int64_t next_run) const {
  if (rows_between_ < left) {
    for (std::size_t input = 0; input < kPerRowInputs; ++input) {
      group.next[input] =
          group.row<std::byte>(static_cast<Operand>(input), group.rows + rows_between_);
    }
    return;
  }
  const std::int64_t row = std::min(next_run + rows_between_ - left, tiling_.rows - 1);
  std::copy_n(layout_.run_at(base, row, row + 1).data.begin(), kPerRowInputs, group.next.begin());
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

void RowEngine::run_group(const Tile& group) const {
  RowStatistics statistics;
  const bool all_fast = find_statistics(group.rows, statistics,
                                        [&](SumPass pass) { pass(math_, group, statistics); });
  if (all_fast) [[likely]] {
    passes_.write(math_, group, statistics, 0);
    return store_statistics(group, statistics.mean.data(), statistics.rstd.data());
  }
  for (std::int64_t index = 0; index < group.rows; ++index) {
    const Tile row = one_row_of(group, index);
    if (statistics.is_fast[index] == 0) {
      run_slow_row(row);
    } else {
      passes_.write(math_, row, statistics, index);
      store_statistics(row, &statistics.mean[index], &statistics.rstd[index]);
    }
  }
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
  parallel_ranges(context.threads, split ? 1 : tiling_.threads, tiling_.rows,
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
  parallel_ranges(context.threads, split ? tiling_.threads : 1, chunks_in(row.cols), write_chunks);
  store_statistics(row, statistics.mean.data(), statistics.rstd.data());
}

// Threads take whole chunks, and each chunk's sums are kept apart, so the cut leaves no trace.
void RowEngine::sum_split(SumPass pass, const Tile& row, RowStatistics& statistics,
                          const Context& context) const {
  const std::int64_t chunks = chunks_in(row.cols);
  auto* chunk_sums = reinterpret_cast<double*>(context.workspace.data());
  parallel_ranges(context.threads, tiling_.threads, chunks, [&](auto first, auto last) {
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

void RowEngine::store_statistics(const Tile& tile, const float* mean, const float* rstd) const {
  if (math_.backward) return;
  if (math_.has(kRstd)) {
    for (std::int64_t row = 0; row < tile.rows; ++row) *tile.row<float>(kRstd, row) = rstd[row];
  }
  if (math_.has(kMean)) {
    for (std::int64_t row = 0; row < tile.rows; ++row) *tile.row<float>(kMean, row) = mean[row];
  }
}

}  // namespace normfuse::cpu
