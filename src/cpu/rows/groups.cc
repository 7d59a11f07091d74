// Rows that are taken whole, a group at a time. pieces.cc has the others.
#include <algorithm>
#include <cmath>

#include "core/layout.h"
#include "cpu/rows/engine.h"

namespace normfuse::cpu {

RowEngine::RowEngine(const CompiledFormula& formula, const OperandTable& operands, bool discards_x,
                     const RowSchedule& schedule, const Target& target)
    : formula_(formula),
      operands_(operands),
      target_(target),
      discards_x_(discards_x),
      schedule_(schedule),
      layout_(operands),
      passes_(formula.find_fast_passes(target, operands, schedule)),
      finishes_(find_finishes(target, formula.statistic)),
      finish_settings_{double(operands.cols), 1 / double(operands.cols), operands.settings.epsilon},
      stream_copy_(find_stream_copy(target, schedule.is_streamed_from_copy)),
      written_(operands.written_last()) {
  schedule_.tiling.form = passes_.is_tuned ? "tuned" : "general";
  if (const Operand result = operands.first_output; operands.quantises)
    quantiser_ = find_quantiser(target, operands.dtypes[result], operands.descs[result]->dtype);
  for (Operand i = 0; i < operands.rstd; ++i) {
    if (!operands.has(i) || operands.extents[i] == Extent::per_row) continue;
    if (operands.extents[i] == Extent::summed) {
      summed_.push_back(i);
      continue;
    }
    column_bytes_[i] = operands.element_bytes(i);
    if ((schedule.is_in_pieces || schedule.gathered_rows != 0) &&
        !is_dense(*operands.descs[i], operands.row_axes))
      gathered_.push_back(i);
  }

  // With fewer inputs the first one stands in, since a needless prefetch is cheaper than a branch.
  const OperandList streams = operands.inputs(Extent::along_row);
  for (std::size_t i = 0; i < kMostPrefetched; ++i)
    prefetched_[i] = i < streams.size() ? streams[i] : operands.lead;

  if (operands.source == Source::kept) {
    reread_.push_back(kX);
  } else {
    for (const Operand input : streams) reread_.push_back(input);
  }
  for (const Operand weights : operands.inputs(Extent::weights)) reread_.push_back(weights);
}

void RowEngine::run(const Addresses& base, std::int64_t first, std::int64_t last,
                    const Context& context, const CodeWeights* code_weights) const {
  if (first == last) return;
  if (schedule_.is_in_pieces) {
    for (std::int64_t row = first; row < last; ++row) {
      Tile tile = layout_.run_at(base, row, row + 1);
      tile.code_weights = code_weights;
      run_row_in_pieces(tile, context);
    }
    return;
  }
  if (schedule_.prefetches_weights) prefetch_weights(base);
  if (tiling().streaming) return stream_groups(base, first, last, code_weights);
  run_groups(base, first, last, code_weights, nullptr);
}

void RowEngine::finish_thread() const {
  if (tiling().streaming) flush_streaming_stores();
}

// In decoding, a layer's weights have left the caches since the last token, and waiting for them
// takes longer than the arithmetic. Asking for the start of each page sets the hardware's
// prefetcher going during the first pass; asking for more costs time when they are there already.
void RowEngine::prefetch_weights(const Addresses& base) const {
  // Or GCC takes this for a function with no effect, and drops the call.
  asm volatile("");
  for (const Operand input : reread_) {
    if (operands_.extents[input] != Extent::weights) continue;
    const std::int64_t bytes = std::min(operands_.cols * column_bytes_[input], 8 * kPage);
    for (std::int64_t page = 0; page < bytes; page += kPage) {
      const std::int64_t last = std::min(page + kPage / 4, bytes);
      for (std::int64_t i = page; i < last; i += 64) __builtin_prefetch(base[input] + i, 0, 2);
    }
  }
}

// Out of line, so that only a run that streams has the room on its stack.
[[gnu::noinline]] void RowEngine::stream_groups(const Addresses& base, std::int64_t first,
                                                std::int64_t last,
                                                const CodeWeights* code_weights) const {
  alignas(64) std::array<std::byte, kPage + kRoomBytes> room;
  run_groups(base, first, last, code_weights, room.data());
}

void RowEngine::run_groups(const Addresses& base, std::int64_t first, std::int64_t last,
                           const CodeWeights* code_weights, std::byte* room) const {
  if (schedule_.gathered_rows != 0) return gather_groups(base, first, last, code_weights, room);
  while (first < last) {
    Tile run = layout_.run_at(base, first, last);
    run.code_weights = code_weights;
    first += run.rows;
    run_evenly_spaced(run, base, first, room);
  }
}

// It takes the run a group at a time, in the same Tile.
void RowEngine::run_evenly_spaced(Tile& group, const Addresses& base, std::int64_t next_run,
                                  std::byte* room) const {
  for (std::int64_t left = group.rows;; group.advance(group.rows)) {
    group.rows = std::min(tiling().group_rows, left);
    left -= group.rows;
    if (schedule_.prefetch != Prefetch::none) aim_prefetch(group, base, left, next_run);
    if (room == nullptr) {
      run_group(group);
    } else {
      const Rows x = group.rows_of(kX);
      if (schedule_.copies_x) {
        if (!discards_x_) group.x_home = x;
        // At x's own place in a page, so that neither is ahead of the other.
        group.place(
            kX, {room + distance_in_page(room, x.first) / 64 * 64, group.cols * column_bytes_[kX]});
      }
      group.is_written_in_reverse = needs_reversal(group);
      stream_copy_ != nullptr ? run_group_in_room(group, room) : run_group(group);
      group.place(kX, x);
    }
    if (left == 0) break;
  }
}

// The copy of x has the room's first quarter, and each other output one of the rest.
void RowEngine::run_group_in_room(const Tile& group, std::byte* room) const {
  Tile copy = group;
  room += kPage;
  for (const Operand output : written_) copy.data[output] = room += kRoomBytes / 4;
  run_group(copy);
  for (const Operand output : written_)
    stream_copy_(copy.data[output], group.data[output], group.rows * group.row_stride[output]);
}

// A load waits for an earlier store whose address has the same last 12 bits, and a streaming store
// takes long. So an output that lies a little ahead of what is read for it, as an allocator tends
// to put the next block, would be written at a third of the speed. In reverse it lies behind.
bool RowEngine::needs_reversal(const Tile& tile) const {
  constexpr std::uintptr_t kReach = 512;
  if (written_.empty()) return false;
  const Operand output = written_[written_[0] == kX && written_.size() > 1 ? 1 : 0];
  int votes = 0;
  for (const Operand input : reread_) {
    const std::uintptr_t ahead = distance_in_page(tile.data[input], tile.data[output]);
    const int weight = operands_.extents[input] == Extent::weights ? 1 : 2;
    if (ahead != 0) votes += ahead <= kReach ? weight : ahead >= kPage - kReach ? -weight : 0;
  }
  return votes > 0;
}

// `left` rows follow the group evenly spaced, and then comes the row `next_run`.
void RowEngine::aim_prefetch(Tile& group, const Addresses& base, std::int64_t left,
                             std::int64_t next_run) const {
  const std::int64_t between = schedule_.rows_between;
  if (between < left) {
    aim_at(group, group, group.rows + between);
  } else {
    const std::int64_t row = std::min(next_run + between - left, operands_.rows - 1);
    aim_at(group, layout_.run_at(base, row, row + 1));
  }
  if (schedule_.prefetch == Prefetch::across_passes) group.next[1] = group.rows_of(written_[0]);
}

void RowEngine::run_group(const Tile& group) const {
  RowStatistics statistics;
  const bool all_fast = find_statistics(
      group, statistics,
      [&](SumPass pass, const Tile& tile, RowStatistics& sums) { pass(operands_, tile, sums); });
  if (all_fast) [[likely]] {
    write_group(group, statistics, 0);
    return store_statistics(group, statistics.mean.data(), statistics.rstd.data());
  }
  Tile row = group;
  row.rows = 1;
  for (std::int64_t index = 0; index < group.rows; ++index, row.advance(1)) {
    if (statistics.is_fast[index] == 0 && run_hard_row(row, statistics, index)) continue;
    write_group(row, statistics, index);
    store_statistics(row, &statistics.mean[index], &statistics.rstd[index]);
  }
}

bool RowEngine::sum_about_means(const Tile& tile, RowStatistics& statistics,
                                FunctionRef<SumPass, const Tile&, RowStatistics&> sum) const {
  InlineVector<std::int64_t, kMaxTileRows> off_centre;
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    if (statistics.is_fast[row] == 0 && std::isfinite(statistics.sum[row]))
      off_centre.push_back(row);
  }
  if (off_centre.empty()) return false;
  // A row that is done keeps its centre of 0, and so its bits, whatever its neighbours need.
  for (std::int64_t row = 0; row < tile.rows; ++row) {
    if (statistics.is_fast[row] != 0) statistics.mean[row] = 0;
  }
  // Among short rows there are mostly a few, by chance.
  if (std::int64_t(off_centre.size()) > tile.rows / 4) {
    statistics.clear_sums(tile.rows);
    sum(passes_.sums[1], tile, statistics);
  } else {
    for (const std::int64_t index : off_centre) {
      Tile row = tile;
      row.advance(index);
      row.rows = 1;
      RowStatistics own;
      own.clear_sums(1);
      own.mean[0] = statistics.mean[index];
      sum(passes_.sums[1], row, own);
      statistics.sum[index] = own.sum[0];
      statistics.products[index] = own.products[0];
    }
  }
  return finishes_[1](finish_settings_, tile.rows, statistics);
}

void RowEngine::write_group(const Tile& group, const RowStatistics& statistics,
                            std::int64_t first_row) const {
  if (schedule_.is_staged) return quantise_group(group, statistics, first_row);
  passes_.write(operands_, group, statistics, first_row);
}

void RowEngine::store_statistics(const Tile& tile, const float* mean, const float* rstd) const {
  for (const auto& [output, numbers] :
       {std::pair(operands_.rstd, rstd), {operands_.mean(), mean}}) {
    if (!operands_.has(output)) continue;
    for (std::int64_t row = 0; row < tile.rows; ++row) *tile.row<float>(output, row) = numbers[row];
  }
}

}  // namespace normfuse::cpu
