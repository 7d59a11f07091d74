// The safetensors format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "files/stored_tensor.h"
#include "files/whole_files.h"

namespace normfuse::cli {

/// A file's header, checked against the file. That and all other bytes must outlive it.
class Safetensors {
 public:
  Safetensors() = default;
  explicit Safetensors(std::string_view file);

  std::vector<std::string> names() const;
  /// Only now is a dtype or a shape that the library lacks an Error.
  StoredTensor tensor(const std::string& name) const;

  /// Adds a row-major tensor, in place of any that has its name.
  void put(const std::string& name, const TensorDesc& desc, std::string_view bytes);
  FileContents contents(const std::filesystem::path& path) const;

 private:
  struct Entry {
    std::string dtype;
    std::vector<std::uint64_t> shape;
    std::string_view bytes;
  };

  std::map<std::string, Entry> entries_;
  /// As the data lies.
  std::vector<std::string> order_;
  /// As JSON, or empty.
  std::string metadata_;
};

}  // namespace normfuse::cli
