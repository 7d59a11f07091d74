// The index of a sharded checkpoint, such as model.safetensors.index.json.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace normfuse::cli {

bool is_shard_index(std::string_view path);

struct ShardIndex {
  ShardIndex(const std::filesystem::path& path, std::string_view text);

  std::vector<std::string> names() const;

  /// The file that has each tensor.
  std::map<std::string, std::string> shards;
};

}  // namespace normfuse::cli
