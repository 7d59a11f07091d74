#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace normfuse::graph {

/// Hands out offsets into one block of memory that does not exist yet: the best fit, in
/// logarithmic time.
class Arena {
 public:
  static constexpr std::uint64_t kAlignment = 64;

  std::uint64_t take(std::uint64_t bytes);
  void give_back(std::uint64_t offset, std::uint64_t bytes);
  /// How large the block has to be.
  std::uint64_t size() const { return size_; }

 private:
  using Gaps = std::map<std::uint64_t, std::uint64_t>;

  void add_gap(std::uint64_t offset, std::uint64_t bytes);
  /// Returns its offset and size.
  std::pair<std::uint64_t, std::uint64_t> erase_gap(Gaps::iterator gap);

  Gaps sizes_by_offset_;
  std::set<std::pair<std::uint64_t, std::uint64_t>> sizes_and_offsets_;
  std::uint64_t size_ = 0;
};

}  // namespace normfuse::graph
