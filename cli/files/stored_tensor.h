// What the file formats have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "normfuse/tensor.h"
#include "support/dtypes.h"
#include "support/fail.h"

namespace normfuse::cli {

/// A tensor as it lies in a file. `bytes` run from its first element to its last, at any alignment.
struct StoredTensor {
  TensorDesc desc;
  std::string_view bytes;
  bool is_big_endian = false;
};

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts...);
}

/// Text from a file, quoted for a message: short, and with nothing that a terminal would obey.
std::string excerpt(std::string_view text);

/// Refuses a rank or a length beyond the library's.
Dims checked_shape(std::span<const std::uint64_t> lengths);

/// Empty if it overflows.
std::optional<std::uint64_t> bytes_needed(std::span<const std::uint64_t> lengths, DType dtype);

/// Refuses `bytes` that are not exactly such a tensor.
StoredTensor stored_tensor(DType dtype, std::span<const std::uint64_t> lengths,
                           std::string_view bytes);

std::uint64_t read_little_endian(std::string_view bytes);
std::string to_little_endian(std::uint64_t number, std::size_t bytes);

}  // namespace normfuse::cli
