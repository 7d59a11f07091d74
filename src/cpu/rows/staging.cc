// For a call that quantises: the formula writes its result to a stage in the cache, and the
// quantiser takes it from there.
#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/parallel.h"
#include "cpu/rows/engine.h"

namespace normfuse::cpu {
namespace {

class Stage {
 public:
  /// At the place that `input` has in its page, so that no load waits for a store to the stage.
  std::byte* beside(const std::byte* input) {
    return memory_.data() + distance_in_page(memory_.data(), input) / 64 * 64;
  }

 private:
  alignas(64) std::array<std::byte, kPage + kStageBytes> memory_;
};

void copy_rows(const Facts& call, const Tile& tile, const RowStatistics& /*statistics*/,
               std::int64_t /*first_row*/) {
  for (std::int64_t row = 0; row < tile.rows; ++row)
    std::memcpy(tile.row(kX + 1, row), tile.row(kX, row), tile.cols * size_of(call.dtype));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): the lambda is not called here
constinit const CompiledFormula kUnchanged{.name = "Unchanged",
                                           .inputs = "x",
                                           .outputs = "y",
                                           .statistic = kNoStatistic,
                                           .makes_x = false,
                                           .spoilers = 0,
                                           .pairing = Pairing::none,
                                           .general = {},
                                           .find_fast_passes =
                                               [](const Target&, const Facts&, const RowSchedule&) {
                                                 return FastPasses{{}, copy_rows, true};
                                               },
                                           .find_slow_passes = nullptr};

CodeTile RowEngine::code_tile(const Tile& tile, Rows values) const {
  return {.values = values,
          .codes = tile.rows_of(operands_.first_output),
          .scales = tile.rows_of(operands_.scales()),
          .rows = tile.rows,
          .cols = tile.cols,
          .group_cols = operands_.group_cols,
          .weights = tile.code_weights,
          .streams = tiling().streaming,
          .next = values};
}

void RowEngine::quantise_group(const Tile& group, const RowStatistics& statistics,
                               std::int64_t first_row) const {
  if (&formula_ == &kUnchanged) {
    CodeTile tile = code_tile(group, group.rows_of(kX));
    tile.next = group.next[0];
    return quantiser_.encode(tile);
  }
  Stage stage;
  const Rows values{stage.beside(group.data[reread_[0]]),
                    group.cols * column_bytes_[operands_.first_output]};
  Tile staged = group;
  staged.place(operands_.first_output, values);
  passes_.write(operands_, staged, statistics, first_row);
  quantiser_.encode(code_tile(group, values));
}

// Columns of one row, on one thread.
class RowEngine::StagedRow {
 public:
  StagedRow(const RowEngine& engine, const Tile& row, PieceWriter write)
      : engine_(engine), row_(row), write_(write) {}

  /// The most that the stage takes at once.
  static std::int64_t most_cols(const RowEngine& engine) {
    return kStageBytes / 2 / engine.column_bytes_[engine.operands_.first_output];
  }

  /// With `is_trial`, an x that the formula makes goes nowhere, since it may replace an input.
  CodeTile stage(std::int64_t first, std::int64_t last, bool is_trial) {
    const OperandTable& operands = engine_.operands_;
    const std::int64_t size = engine_.column_bytes_[operands.first_output];
    std::byte* values = stage_.beside(row_.data[engine_.reread_[0]]);
    std::byte* next = values;
    engine_.write_pieces(row_, first, last, [&](const Tile& piece) {
      Tile staged = piece;
      staged.data[operands.first_output] = next;
      if (is_trial && operands.source == Source::made) staged.data[kX] = values + kStageBytes / 2;
      write_(staged);
      next += piece.cols * size;
    });
    CodeTile tile = engine_.code_tile(row_, {values, 0});
    tile.codes.first += first;
    if (tile.scales.first != nullptr) tile.scales.first += first / tile.group_cols * sizeof(float);
    tile.cols = last - first;
    tile.first_column = first;
    return tile;
  }

 private:
  const RowEngine& engine_;
  const Tile& row_;
  PieceWriter write_;
  Stage stage_;
};

void RowEngine::quantise_row(const Tile& row, PieceWriter write, ThreadPool* pool,
                             int threads) const {
  const std::int64_t most = StagedRow::most_cols(*this);
  // Calls `use(tile)` for the columns [start, end), `width` at a time.
  const auto for_each_stage = [&](std::int64_t start, std::int64_t end, std::int64_t width,
                                  bool is_trial, const auto& use) {
    const auto run_stages = [&](std::int64_t first, std::int64_t last) {
      StagedRow staged(*this, row, write);
      for (std::int64_t i = first; i < last; ++i)
        use(staged.stage(start + i * width, std::min(start + (i + 1) * width, end), is_trial));
      if (is_split()) finish_thread();
    };
    parallel_ranges(pool, threads, (end - start + width - 1) / width, run_stages);
  };
  const std::int64_t group = row.code_weights->is_dynamic() ? operands_.group_cols : 1;
  if (group <= most)
    return for_each_stage(0, row.cols, most / group * group, false, quantiser_.encode);

  // A group that outgrows the stage is computed twice: for its scale, and for its codes.
  for (std::int64_t start = 0; start < row.cols; start += group) {
    std::atomic<std::uint32_t> largest = 0;
    for_each_stage(start, start + group, most, true, [&](const CodeTile& tile) {
      const std::uint32_t found = quantiser_.find_largest(tile);
      for (std::uint32_t seen = largest; seen < found;) largest.compare_exchange_weak(seen, found);
    });
    for_each_stage(start, start + group, most, false, [&](CodeTile tile) {
      tile.largest = largest;
      tile.group_cols = tile.cols;
      if (tile.first_column != start) tile.scales = {};
      quantiser_.encode(tile);
    });
  }
}

}  // namespace normfuse::cpu
