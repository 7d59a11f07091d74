#pragma once

#include <string>
#include <string_view>

namespace normfuse::cli {

/// A regular file, mapped for reading, so that only the pages that are touched cost anything.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace normfuse::cli
