// What the host and the kernels agree on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cuda/runtime.h"
#include "cuda/walk.h"
#include "formulas/calibration.h"
#include "formulas/form.h"
#include "normfuse/elementwise.h"

namespace normfuse::cuda {

inline constexpr int kWarp = 32;
/// A pack is the neighbouring elements that one access moves.
inline constexpr int kPackBytes = 16;

/// How many elements of a row each thread holds.
inline constexpr int kColsPerThread = 32;
inline constexpr int kMostRowThreads = 512;
inline constexpr int kSplitThreads = 256;
inline constexpr int kBandThreads = 128;
inline constexpr int kTotalThreads = 512;

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

using formulas::Calibration;
using formulas::kMostOperands;
using formulas::Operand;
using formulas::Source;

/// x, or the input after it if x is made.
constexpr Operand first_input(Source source) { return source == Source::read ? 0 : 1; }

/// Sums of some elements' distances from a centre, and of their squares.
template <class Real>
struct Moments {
  Real centre;
  Real sum;
  Real squares;
};

/// The rows that add to each row of a weight gradient, cut into bands that threads share out.
struct Bands {
  static constexpr std::int64_t kBlockRows = 16;

  /// A smaller batch leaves out some of each weight row's rows.
  constexpr std::int64_t row_at(std::int64_t index) const {
    return rows == planned_rows ? index : index / rows * planned_rows + index % rows;
  }

  std::int64_t weight_rows;
  std::int64_t rows;
  std::int64_t planned_rows;
  std::int64_t rows_each;
  std::int64_t count;
};

struct Quantising : Calibration {
  DType codes;
  /// In a row.
  std::int64_t groups;
  std::int64_t group_cols;
  /// Of the threads that share a group; -1 for all of the row's.
  int log2_lanes;
};

struct RowArguments {
  struct Tensor {
    /// Null if it is left out.
    std::byte* data;
    /// For rows that are evenly spaced.
    std::int64_t row_stride;
  };

  std::int64_t first_block;
  std::int64_t rows;
  std::int64_t cols;
  /// Of the threads that share a row where a block has several, and else of a warp's.
  int log2_lanes;
  bool is_row_per_block;
  float inverse_cols;
  formulas::Settings settings;
  /// A bit for each operand that needs its walk.
  std::uint32_t uneven;
  std::array<DType, kMostOperands> dtypes;
  std::array<Tensor, kMostOperands> tensors;

  // SplitD gives each row `parts` blocks, and each of those a place in `moments`.
  int parts;
  std::int64_t part_cols;
  Moments<double>* moments;

  // For a formula with a Pairing: how many columns are turned, and by how many angles.
  std::int64_t turned_cols;
  std::int64_t angles;

  Bands bands;
  Quantising quantising;
  std::array<Walk, kMostOperands> walks;
};

struct TotalArguments {
  std::int64_t first_block;
  std::int64_t cols;
  /// From one band's sums to the next one's, in elements.
  std::int64_t pitch;
  std::int64_t bands;
  const float* sums;
  float* to;
};

enum class RowStage { whole_rows, sum_parts, write_parts, sum_bands, total_bands };

/// What a kernel may assume. Each has the bits of the one before it, and is faster.
enum class RowAccess {
  /// The formula's general form.
  any,
  /// Every row is whole, aligned packs, all rows share their weights, and the formula has a form
  /// `kOnGpu` that admits the call. If not, `any` serves.
  packed,
  /// Also: only the first input's rows may be unevenly spaced, and the formula's form `kPlain`
  /// admits the call. If it does not, `packed` serves.
  plain,
};

struct RowVariant {
  RowStage stage;
  std::string_view formula;
  const formulas::Facts& call;
  RowAccess access;
};

inline constexpr int kCastThreads = 256;
inline constexpr int kCastPacksPerThread = 2;
/// Elements per pack, when a cast is packed.
inline constexpr int kCastPack = 8;

struct CastArguments {
  std::int64_t first_block;
  /// Of elements.
  std::int64_t count;
  const std::byte* from;
  std::byte* to;
  CastMode mode;
  bool saturate;
  /// Over the elements of `from`.
  Walk walk;
};

struct CastVariant {
  /// Two of the float types or fp8, an integer type and float32, or any one dtype
  /// twice.
  DType from;
  DType to;
  /// The elements come in aligned packs, but for the last few.
  bool packed;
};

// Each is null for a formula that it does not have. They are apart so that they build side by side.
Entry find_norm_kernel(const RowVariant& variant);
Entry find_layer_kernel(const RowVariant& variant);
Entry find_quantising_kernel(const RowVariant& variant);
Entry find_gradient_kernel(const RowVariant& variant);

Entry find_cast_kernel(const CastVariant& variant);

}  // namespace normfuse::cuda
