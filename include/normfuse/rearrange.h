// Operators that move elements to other places.
#pragma once

#include <cstdint>
#include <optional>

#include "normfuse/export.h"
#include "normfuse/tensor.h"

namespace normfuse {

struct TransDataOptions {
  /// Needed to leave NC1HWC0, whose shape does not tell it.
  std::optional<std::int64_t> channels{};
  /// Channels per block of NC1HWC0: by default 16, or 32 for 1-byte elements.
  std::optional<std::int64_t> c0{};
};

/// Converts x from its own format to another.
NORMFUSE_API Tensor trans_data(const ConstTensorView& x, Format format,
                               const TransDataOptions& options = {});

/// Rotary position embedding of x [B, N, S, D], whose pairs are neighbours. The result has the
/// pairs' first members in the first half of each row, and their second members in the other.
NORMFUSE_API Tensor interleave_rope(const ConstTensorView& x, const ConstTensorView& cos,
                                    const ConstTensorView& sin);

}  // namespace normfuse
