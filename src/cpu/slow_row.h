#pragma once

#include <cstddef>

#include "cpu/tile.h"

namespace normfuse::cpu {

/// For a row that holds Inf or NaN, or whose sums leave the range of float32. It is scalar code in
/// float64, which holds the product of any few float32, and is the same on every target. The row
/// has been through the first fast pass, and comes in pieces, in order.
class SlowRow {
 public:
  explicit SlowRow(const NormMath& math) : math_(math) {}

  // Once for each stage that the fast path has.
  void sum(const Tile& piece);
  void finish();

  void write(const Tile& piece) const;

  float mean() const { return static_cast<float>(mean_ + correction_); }
  float rstd() const { return static_cast<float>(rstd_); }

 private:
  float value(const Tile& piece, std::int64_t i) const;
  float gamma(const Tile& piece, std::int64_t i) const;
  double saved_normalised(const Tile& piece, std::int64_t i) const;
  void write_forward(const Tile& piece, std::int64_t i) const;
  void write_backward(const Tile& piece, std::int64_t i) const;
  float read(const Tile& piece, Operand operand, std::int64_t i, float absent = -0.0F) const;

  const NormMath& math_;
  int stages_done_ = 0;
  double sum_ = 0;
  double products_ = 0;
  double mean_ = 0;
  double correction_ = 0;
  /// In float64, so that y is right even where rstd alone is out of range.
  double rstd_ = 0;
  double mean_g_ = 0;
  double mean_gh_ = 0;
};

}  // namespace normfuse::cpu
