// What the row engine's passes work on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formulas/operand_table.h"

namespace normfuse::cpu {

using namespace formulas;  // NOLINT(google-build-using-namespace)

/// Elements per chunk of the summation order. A row may be cut only at multiples of it.
inline constexpr std::int64_t kChunk = 512;
inline constexpr std::int64_t kMaxTileRows = 32;
inline constexpr std::size_t kMostPrefetched = 3;

/// Evenly spaced rows.
struct Rows {
  std::byte* row(std::int64_t index) const { return first + index * stride_bytes; }

  std::byte* first;
  std::int64_t stride_bytes;
};

/// Where a column of a summed output is kept while rows add to it. bfloat16 loads part the even
/// columns from the odd ones, so there the odd ones have a plane of their own, which starts at the
/// slot `odd_plane`. That saves all shuffling. With an `odd_plane` of 0, the columns are in order.
constexpr std::size_t slot_of_column(std::size_t column, std::size_t odd_plane) {
  return odd_plane != 0 ? column / 2 + column % 2 * odd_plane : column;
}

struct CodeWeights;

/// Some rows, or a part of one. Every operand is dense along the row.
struct Tile {
  template <class T = std::byte>
  T* row(Operand operand, std::int64_t index) const {
    return reinterpret_cast<T*>(data[operand] + index * row_stride[operand]);
  }

  Rows rows_of(Operand operand) const { return {data[operand], row_stride[operand]}; }

  void place(Operand operand, Rows at) {
    data[operand] = at.first;
    row_stride[operand] = at.stride_bytes;
  }

  void advance(std::int64_t count) {
#pragma GCC unroll 16
    for (Operand i = 0; i < kMostOperands; ++i) data[i] += count * row_stride[i];
  }

  /// Null for an operand that is left out.
  Addresses data;
  /// In bytes.
  std::array<std::int64_t, kMostOperands> row_stride;
  std::int64_t rows;
  std::int64_t cols;
  std::size_t odd_plane;
  /// Unless it is null, the operand x is a copy in the cache, and the first pass streams it here.
  /// The later passes could not read it back cheaply from memory.
  Rows x_home;
  /// For the passes that prefetch.
  std::array<Rows, kMostPrefetched> next;
  bool is_written_in_reverse;
  /// For a call that quantises.
  const CodeWeights* code_weights;
};

/// Some rows of a tile, and their columns [column, last).
struct Part {
  std::int64_t row;
  std::int64_t rows;
  std::size_t column;
  std::size_t last;
};

/// What the passes know of each row of a tile.
struct alignas(64) RowStatistics {
  template <class T>
  using PerRow = std::array<T, kMaxTileRows>;

  void clear_sums(std::int64_t rows) {
    for (std::int64_t row = 0; row < rows; row += 8) {
      for (std::int64_t i = 0; i < 8; ++i) sum[row + i] = products[row + i] = 0;
    }
  }

  /// What a summing pass adds to: its first-order terms, and its squares or products.
  PerRow<double> sum;
  PerRow<double> products;
  /// 0 for a row that needs the slow path.
  PerRow<float> is_fast;
  /// The normalised value is `(v - mean) * rstd + shift`, where `shift` holds what float32 lost of
  /// the mean. In a gradient, `mean` is that of the formula's `gradient`.
  PerRow<float> mean;
  PerRow<float> rstd;
  PerRow<float> shift;
  PerRow<float> mean_product;
};

/// The same for one row on the slow path.
struct ExactStatistics {
  double sum = 0;
  double products = 0;
  /// What is taken from the values before they are summed: 0, and then their rough mean.
  double centre = 0;
  /// The mean of the terms, which is what the centre lacks, or the mean of a gradient.
  double mean = 0;
  double rstd = 0;
  double mean_product = 0;
};

}  // namespace normfuse::cpu
