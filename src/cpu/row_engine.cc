// Rows that are taken whole, a group at a time. row_pieces.cc has the others.
#include "cpu/row_engine.h"

#include <algorithm>

#include "core/layout.h"
#include "core/machine.h"
#include "cpu/row_steps.h"
#include "cpu/sequential_output.h"

namespace normfuse::cpu {
namespace {

// On the stack, for copies of outputs. Wider rows store x through the cache even when the other
// outputs stream.
constexpr std::int64_t kRoomBytes = 32 << 10;
// Longer rows have so few ragged lines that the copy costs more than it saves.
constexpr std::int64_t kMostStagedCols = 256;
// Small groups are prefetched from further ahead: in a strided view, the hardware does not.
constexpr std::int64_t kPrefetchGapBytes = 4096;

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

Tile one_row_of(Tile tile, std::int64_t index) {
  advance(tile, index);
  tile.x_copy.first += index * tile.x_copy.stride_bytes;
  tile.rows = 1;
  return tile;
}

}  // namespace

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

// The modes differ only in their group sizes and passes.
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
