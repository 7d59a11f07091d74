// Rows whose sums came to no usable number. Most hold an Inf or a NaN, which settles their
// statistics with no more arithmetic. The rest are summed again in float64.
#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/rows/non_finite.h"
#include "cpu/rows/pieces.h"
#include "cpu/rows/weight_sums.h"

namespace normfuse::cpu {

bool RowEngine::run_hard_row(const Tile& row, RowStatistics& statistics, std::int64_t index) const {
  unsigned spoilt = 0;
  Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece) {
    for (const Operand input : reread_) {
      if ((formula_.spoilers & set_of(input)) != 0) spoilt |= non_finite_in(piece, input);
    }
  });
  const Statistic statistic = formula_.statistic;
  // Finite addends may have an Inf for a sum, which no input shows.
  const bool is_x_seen = formula_.makes_x && operands_.source != Source::made;
  if (statistic.is_of_gradient) {
    if (spoilt == 0) {
      if (!overflows(row, statistics, index)) return false;
      write_exactly(row, sum_exactly(row));
    } else if (passes_.write_spoilt != nullptr) {
      write_pieces(row, 0, row.cols,
                   [&](const Tile& piece) { passes_.write_spoilt(operands_, piece); });
    } else {
      write_exactly(row, {.mean_product = NAN});
    }
  } else if ((spoilt & kNan) != 0 || (spoilt != 0 && is_x_seen && statistic.is_centred)) {
    statistics.mean[index] = spoilt == kPlusInf ? INFINITY : spoilt == kMinusInf ? -INFINITY : NAN;
    statistics.rstd[index] = statistics.shift[index] = NAN;
    return false;
  } else if (spoilt != 0 && is_x_seen) {
    statistics.rstd[index] = 0;
    write_row(
        row, [&](const Tile& piece) { write_around_infs(piece, statistics, index); }, nullptr, 1);
    store_statistics(row, nullptr, &statistics.rstd[index]);
  } else {
    write_exactly(row, sum_exactly(row));
  }
  return true;
}

unsigned RowEngine::non_finite_in(const Tile& piece, Operand operand) const {
  return find_non_finite_scan(target_, operands_.dtypes[operand])(piece.data[operand], piece.cols);
}

// With an rstd of 0 the fast pass is right but for the Infs, which it would turn to NaN.
void RowEngine::write_around_infs(const Tile& piece, const RowStatistics& statistics,
                                  std::int64_t index) const {
  constexpr std::int64_t kFewCols = 4;
  if (non_finite_in(piece, kX) == 0) return passes_.write(operands_, piece, statistics, index);
  if (piece.cols <= kFewCols)
    return formula_.find_slow_passes(operands_).write(operands_, piece, {});
  Tile half = piece;
  half.cols = piece.cols / 2;
  write_around_infs(half, statistics, index);
  for (Operand i = 0; i < kMostOperands; ++i) half.data[i] += half.cols * column_bytes_[i];
  half.cols = piece.cols - half.cols;
  write_around_infs(half, statistics, index);
}

// A gradient with huge but finite means may or may not overflow on the way to its results. It is
// tried in a scratch place, since a result may replace an input.
bool RowEngine::overflows(const Tile& row, const RowStatistics& statistics,
                          std::int64_t index) const {
  const double sums = std::abs(statistics.sum[index]) + std::abs(statistics.products[index]);
  if (!(sums * finish_settings_.inverse_cols <= std::numeric_limits<float>::max())) return true;
  constexpr std::int64_t kCols = 64;
  alignas(64) std::array<std::array<std::byte, kCols * sizeof(float)>, kMostOperands> scratch{};
  bool found = false;
  Pieces(*this, row).for_each(0, row.cols, kCols, [&](Tile piece) {
    piece.odd_plane = WeightSums::odd_plane(operands_.dtype, kCols);
    for (const OperandList* outputs : {&written_, &summed_}) {
      for (const Operand output : *outputs) piece.data[output] = scratch[output].data();
    }
    passes_.write(operands_, piece, statistics, index);
    for (const Operand output : written_) found |= non_finite_in(piece, output) != 0;
  });
  return found;
}

ExactStatistics RowEngine::sum_exactly(const Tile& row) const {
  const SlowPasses slow = formula_.find_slow_passes(operands_);
  ExactStatistics exact;
  for (int left = passes_.sums[1] != nullptr ? 2 : 1; left > 0; --left) {
    Pieces(*this, row).for_each(0, row.cols, [&](const Tile& piece) {
      slow.sum(operands_, piece, exact);
    });
    finish_exactly(formula_.statistic, finish_settings_, /*is_last=*/left == 1, exact);
  }
  return exact;
}

void RowEngine::write_exactly(const Tile& row, const ExactStatistics& exact) const {
  const auto write = formula_.find_slow_passes(operands_).write;
  write_row(
      row, [&](const Tile& piece) { write(operands_, piece, exact); }, nullptr, 1);
  const auto mean = static_cast<float>(exact.centre + exact.mean);
  const auto rstd = static_cast<float>(exact.rstd);
  store_statistics(row, &mean, &rstd);
}

}  // namespace normfuse::cpu
