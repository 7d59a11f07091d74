#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace normfuse::cli {

struct FileContents {
  std::filesystem::path path;
  std::string header;
  std::vector<std::string_view> data;
};

/// Writes each beside its path, and renames them only once all are on the disk. After an Error
/// nothing has changed: the folders that it made are gone too. A file that is mapped may be
/// replaced.
void write_whole_files(const std::vector<FileContents>& files);

}  // namespace normfuse::cli
