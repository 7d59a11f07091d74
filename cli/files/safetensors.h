// The safetensors format.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "files/stored_tensor.h"

namespace normfuse::cli {

/// A file's header, checked against the file, which must outlive it.
class Safetensors {
 public:
  explicit Safetensors(std::string_view file);

  std::vector<std::string> names() const;
  /// Only now is a dtype or a shape that the library lacks an Error.
  StoredTensor tensor(const std::string& name) const;

 private:
  struct Entry {
    std::string dtype;
    std::vector<std::uint64_t> shape;
    std::string_view bytes;
  };

  std::map<std::string, Entry> entries_;
};

/// What goes before the elements of these row-major tensors, in this order.
std::string safetensors_header(const std::vector<std::pair<std::string, TensorDesc>>& tensors);

}  // namespace normfuse::cli
