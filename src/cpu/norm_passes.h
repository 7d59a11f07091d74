// The row engine's interface: the passes that every tiling mode is a schedule of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"
#include "normfuse/dtype.h"
#include "normfuse/norms.h"

namespace normfuse::cpu {

/// Elements per chunk of the summation order. A row may be cut only at multiples of it.
inline constexpr std::int64_t kChunk = 512;

/// A norm's arithmetic.
struct NormMath {
  DType dtype;
  DType gamma_dtype;
  Rounding rounding;
  float epsilon;
  float gamma_offset;
  double inverse_cols;

  /// Whether the first pass stores x and the second reads it back. x is then all that is needed of
  /// x1 and x2, on the slow path too, so it may overwrite either. `once` needs the unrounded sum:
  /// it adds twice and stores x last.
  bool stores_x_first() const { return rounding != Rounding::once; }
};

enum Operand : std::size_t { kX1, kX2, kGamma, kX, kY, kYFloat, kRstd, kOperands };

/// Some rows, or a part of one. Every operand is dense along the row.
struct Tile {
  template <class T>
  T* row(Operand operand, std::int64_t index) const {
    return reinterpret_cast<T*>(data[operand] + index * row_stride[operand]);
  }

  std::array<std::byte*, kOperands> data;
  /// In bytes; 0 for gamma.
  std::array<std::int64_t, kOperands> row_stride;
  std::int64_t rows;
  std::int64_t cols;
  /// For streaming: room for the tile's x, which the second pass could not read back cheaply from
  /// where it was streamed to. Null to store x through the cache.
  std::byte* x_copy;
  /// For streaming: the next tile's inputs are prefetched from this many rows on.
  std::int64_t rows_ahead;
};

/// Rows whose `mean(v^2) + epsilon` is smaller may have lost squares to underflow.
inline constexpr double kLeastFastMeanSquare = 0x1p-100;

struct NormPasses {
  /// Adds each row's sum of squares to `sums[row]`.
  void (*measure)(const Tile& tile, double* sums);
  /// Turns sums into rstd. It gives 0 for a row that needs the slow path, and then returns false.
  /// Both arrays have room for `count` rounded up to 8.
  bool (*finish)(const NormMath& math, const double* sums, std::int64_t count, float* rstd);
  /// Writes every output but rstd.
  void (*write)(const NormMath& math, const Tile& tile, const float* rstd);
};

struct PassVariant {
  bool streaming;
  /// Write two rows per step.
  bool row_pairs;
  /// Rows are at most one chunk long.
  bool short_rows;
};

NormPasses find_norm_passes(const Target& target, const NormMath& math, PassVariant variant);

/// Orders this thread's streaming stores before whatever it does next.
void flush_streaming_stores();

}  // namespace normfuse::cpu
