#pragma once

#include <algorithm>
#include <array>

#include "cpu/rows/engine.h"

namespace normfuse::cpu {

/// Walks columns of one row as dense tiles: all at once, chunk by chunk where an input is gathered,
/// or in pieces that each prefetch the next.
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
      if (!engine_.schedule_.is_in_pieces) break;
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

}  // namespace normfuse::cpu
