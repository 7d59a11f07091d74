// Copying a small strided matrix to one with dense rows, which is a transposition when the source's
// columns are the dense ones.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/prefetch.h"
#include "cpu/targets.h"

namespace normfuse::cpu {

/// Strides are in bytes.
struct MatrixCopy {
  const std::byte* from;
  std::int64_t from_row_stride;
  std::int64_t from_col_stride;
  std::byte* to;
  std::int64_t to_row_stride;
  std::int64_t rows;
  std::int64_t cols;
};

/// It prefetches about as much as it copies.
using MatrixCopier = void (*)(const MatrixCopy&, RunPrefetcher&);

/// For elements of 1, 2 or 4 bytes.
MatrixCopier find_matrix_copier(const Target& target, std::size_t element_size);

}  // namespace normfuse::cpu
