// Files that are only elements.
#pragma once

#include <cstdint>
#include <optional>

#include "files/stored_tensor.h"

namespace normfuse::cli {

/// Where the elements lie, if they do not fill the file.
struct RawLayout {
  bool is_given() const { return pitch || offset; }

  /// Elements from the start of one row to the start of the next.
  std::optional<std::int64_t> pitch{};
  /// Bytes before the first element. With it, any may follow the last.
  std::optional<std::int64_t> offset{};
};

/// `name` is the tensor's, for hints.
StoredTensor parse_raw(std::string_view file, const TensorDesc& desc, const RawLayout& layout,
                       std::string_view name);

}  // namespace normfuse::cli
