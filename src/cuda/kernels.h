// What the host and the kernels agree on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cuda/runtime.h"
#include "cuda/walk.h"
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

struct NormArguments {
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

  std::array<Walk, kMostOperands> walks;
};

enum class NormStage { whole_rows, sum_parts, write_parts };

/// What a kernel may assume. Each has the bits of the one before it, and is faster.
enum class NormLayout {
  any,
  /// Every row is whole, aligned packs.
  packed,
  /// Also: only the first input's rows may be unevenly spaced, and the formula's form `kPlain`
  /// admits the call. If it does not, `packed` serves.
  plain,
};

struct NormVariant {
  NormStage stage;
  std::string_view formula;
  const formulas::Facts& call;
  NormLayout layout;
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
  /// Two of the float types, or any one dtype twice.
  DType from;
  DType to;
  /// The elements come in aligned packs, but for the last few.
  bool packed;
};

Entry find_norm_kernel(const NormVariant& variant);
Entry find_cast_kernel(const CastVariant& variant);

}  // namespace normfuse::cuda
