#include "files/shard_index.h"

#include "files/json_text.h"

namespace normfuse::cli {

bool is_shard_index(std::string_view path) { return path.ends_with(".json"); }

ShardIndex::ShardIndex(const std::filesystem::path& path, std::string_view text) {
  const nlohmann::json index = parse_object("the index", text);
  const auto map = index.find("weight_map");
  if (map == index.end() || !map->is_object())
    refuse("it has no weight_map, so it is not the index of a sharded checkpoint");
  for (auto item = map->begin(); item != map->end(); ++item) {
    if (!item->is_string()) refuse("the shard of ", excerpt(item.key()), " must be a file's name");
    shards.emplace(item.key(), (path.parent_path() / item->get<std::string>()).string());
  }
}

std::vector<std::string> ShardIndex::names() const {
  std::vector<std::string> all;
  all.reserve(shards.size());
  for (const auto& [name, shard] : shards) all.push_back(name);
  return all;
}

}  // namespace normfuse::cli
