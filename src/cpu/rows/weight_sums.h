// Summing weight gradients over rows, in an order that the shape alone decides:
//
//   1. The rows are cut into bands, which are what threads share out.
//   2. In a band, blocks of 16 rows are summed in float32, in row order.
//   3. The blocks, and then the bands, are added in order in float64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "normfuse/dtype.h"

namespace normfuse::cpu {

struct Bands {
  static constexpr std::int64_t kBlockRows = 16;

  explicit Bands(std::int64_t all_rows);

  std::int64_t rows;
  std::int64_t rows_each;
  std::int64_t count;
};

/// One weight gradient's partial sums, in a workspace.
class WeightSums {
 public:
  /// A multiple of 64.
  static std::size_t size_bytes(const Bands& bands, std::int64_t cols);
  /// For any number of rows up to that.
  static std::size_t most_bytes(std::int64_t rows, std::int64_t cols);

  /// For `slot_of_column`, given x's dtype.
  static std::size_t odd_plane(DType dtype, std::int64_t cols);

  /// `memory` is 64-byte aligned.
  WeightSums(const Bands& bands, DType dtype, std::int64_t cols, std::byte* memory);

  /// Returns zeroed float32 sums for the band's next block, having put the last block's away.
  std::byte* start_block(std::int64_t band, std::int64_t block) const;

  /// Adds up the columns [first, last) of all bands. The last band has `rows_in_last` rows.
  void total(std::int64_t first, std::int64_t last, std::int64_t rows_in_last, float* to) const;

 private:
  void total_slots(std::int64_t first, std::int64_t count, std::int64_t rows_in_last,
                   float* to) const;
  float* block_sums(std::int64_t band) const;
  double* band_sums(std::int64_t band) const;

  Bands bands_;
  std::int64_t cols_;
  std::int64_t odd_plane_;
  std::byte* memory_;
};

}  // namespace normfuse::cpu
