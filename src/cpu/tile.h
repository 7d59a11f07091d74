// What the row engine's passes work on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "normfuse/dtype.h"
#include "normfuse/norms.h"

namespace normfuse::cpu {

/// Elements per chunk of the summation order. A row may be cut only at multiples of it.
inline constexpr std::int64_t kChunk = 512;

enum Operand : std::size_t {
  // Inputs along the row. The first three may differ from row to row.
  kX1,
  kX2,
  kBias,
  kGamma,
  kBeta,
  // Outputs along the row.
  kX,
  kY,
  kYFloat,
  // One number per row.
  kRstd,
  kMean,
  kOperands,

  // A gradient has x for kX1 and reads the statistics, and has these in place of the others.
  kDy = kX2,
  kDResidual = kBias,
  kDx = kY,
  kDGammaSums = kX,
  kDBetaSums = kYFloat,
};

inline constexpr std::size_t kPerRowInputs = kGamma;
inline constexpr std::size_t kInputs = kX;
inline constexpr std::size_t kRowOperands = kRstd;

/// A norm's arithmetic.
struct NormMath {
  DType dtype() const { return dtypes[kX1]; }
  bool has(Operand operand) const { return dtypes[operand] != DType::none; }

  /// Whether the first pass adds and stores x, and later passes read it back. x is then all that is
  /// needed of x1 and x2, on the slow path too, so it may overwrite either.
  bool stores_x_first() const { return !backward && has(kX2) && rounding != Rounding::once; }
  /// `once` needs the unrounded sum, so each pass adds again and the last stores x.
  bool stores_x_last() const { return !backward && has(kX2) && rounding == Rounding::once; }

  /// Where a column's share of a weight gradient is summed. For bfloat16, whose loads part the even
  /// columns from the odd ones, each kind has a plane of its own, which saves all shuffling.
  std::size_t slot_of(std::size_t column) const {
    return odd_plane != 0 ? slot_in_planes(column, odd_plane) : column;
  }
  static std::size_t slot_in_planes(std::size_t column, std::size_t odd_plane) {
    return column / 2 + column % 2 * odd_plane;
  }

  /// `none` for an operand that is left out.
  std::array<DType, kOperands> dtypes{};
  /// LayerNorm rather than RMSNorm.
  bool centred = false;
  bool backward = false;
  /// False when nobody asked for x, and kX is only y's memory on loan.
  bool keeps_x = true;
  Rounding rounding = Rounding::unfused;
  float epsilon = 0;
  float gamma_offset = 0;
  double cols = 0;
  double inverse_cols = 0;
  /// In slots; 0 where there are no planes.
  std::size_t odd_plane = 0;
};

/// Evenly spaced rows.
struct Rows {
  std::byte* first;
  std::int64_t stride_bytes;
};

/// Some rows, or a part of one. Every operand is dense along the row.
struct Tile {
  template <class T>
  T* row(Operand operand, std::int64_t index) const {
    return reinterpret_cast<T*>(data[operand] + index * row_stride[operand]);
  }

  Rows rows_of(Operand operand) const { return {data[operand], row_stride[operand]}; }

  /// Where the values to normalise are after the first pass, unless `math.stores_x_last()`.
  Rows values(const NormMath& math) const {
    if (!math.stores_x_first()) return rows_of(kX1);
    return x_copy.first != nullptr ? x_copy : rows_of(kX);
  }

  /// Null for an operand that is left out.
  std::array<std::byte*, kOperands> data;
  /// In bytes; 0 for weights.
  std::array<std::int64_t, kOperands> row_stride;
  std::int64_t rows;
  std::int64_t cols;
  /// For streaming: room for the tile's x, which later passes could not read back cheaply from
  /// where it was streamed to. Null to store x through the cache.
  Rows x_copy;
  /// A later tile's inputs, for the passes that prefetch.
  std::array<std::byte*, kPerRowInputs> next;
  /// For streaming: from the end to the start.
  bool is_written_in_reverse = false;
};

inline constexpr std::int64_t kMaxTileRows = 32;

/// What the passes know of each row of a tile.
struct alignas(64) RowStatistics {
  template <class T>
  using PerRow = std::array<T, kMaxTileRows>;

  /// What a summing pass adds to: its first-order terms, and its squares or products.
  PerRow<double> sum;
  PerRow<double> products;
  /// 0 for a row that needs the slow path.
  PerRow<float> is_fast;
  /// Forward, the normalised value is `(v - mean) * rstd + shift`, where `shift` holds what float32
  /// lost of the mean.
  PerRow<float> mean;
  PerRow<float> rstd;
  PerRow<float> shift;
  /// Backward, with `g = dy * gamma` and h the normalised value.
  PerRow<float> mean_g;
  PerRow<float> mean_gh;
};

}  // namespace normfuse::cpu
