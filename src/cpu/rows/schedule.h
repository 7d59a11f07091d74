// All that is decided about how a call's rows are run. ops/row_schedule.cc decides it, the engine
// follows it, and `Plan::tiling` shows it. None of it changes a bit of the result.
#pragma once

#include <cstdint>

#include "normfuse/plan.h"

namespace normfuse::cpu {

inline constexpr std::int64_t kPage = 4096;
/// A group's size: enough to hide the wait for rstd, and so few that reads and writes stay mixed.
inline constexpr std::int64_t kGroupElements = 2048;
/// The room is on the stack. It holds copies of a group's x and outputs while they are streamed.
inline constexpr int kMostOutputsInRoom = 3;
inline constexpr std::int64_t kRoomBytes =
    (1 + kMostOutputsInRoom) * kGroupElements * sizeof(float);
/// So is the stage, where a result waits to be quantised. It holds the widest gate of common
/// models.
inline constexpr std::int64_t kStageBytes = 64 << 10;
/// And so are the copies of inputs whose rows are not dense: 16 rows of 8 KiB, with their padding.
inline constexpr std::int64_t kGatherBytes = 130 << 10;

/// An odd number of cache lines, or a transposition's stores would all meet in one set.
constexpr std::int64_t gathered_row_bytes(std::int64_t bytes) {
  return ((bytes + 63) / 64 | 1) * 64;
}

enum class Prefetch : std::uint8_t {
  none,
  next_rows,      ///< A later group's inputs, half in each pass.
  next_piece,     ///< For rows so wide that the next one would leave the cache before its turn.
  across_passes,  ///< The summing pass fetches its own output, and the writing pass the next input.
};

struct RowSchedule {
  Tiling tiling;
  Prefetch prefetch = Prefetch::none;
  /// Between a group and the one that it prefetches.
  std::int64_t rows_between = 0;
  bool prefetches_weights = false;
  /// Rows are taken one by one, and `tiling.piece_cols` at a time.
  bool is_in_pieces = false;
  /// If not 0, inputs whose rows are not dense are copied so many rows at a time.
  std::int64_t gathered_rows = 0;
  /// The first pass keeps x in the room, and streams it from there.
  bool copies_x = false;
  /// Short rows that end inside cache lines would hardly be streamed at all. So a group's outputs
  /// are built in the room, and each leaves as one run.
  bool is_streamed_from_copy = false;
  /// The formula writes to the stage, and only the quantiser streams.
  bool is_staged = false;
  /// If not 0, all rows are summed first, and then written this many columns at a time. So the
  /// sums of a few very wide rows never outgrow the cache.
  std::int64_t strip_cols = 0;
  /// For adding up the partial sums of the summed outputs.
  int totalling_threads = 1;
};

}  // namespace normfuse::cpu
