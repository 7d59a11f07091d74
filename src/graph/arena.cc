#include "graph/arena.h"

#include "support/fail.h"

namespace normfuse::graph {
namespace {

constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50;

std::uint64_t padded(std::uint64_t bytes) {
  return (bytes + Arena::kAlignment - 1) / Arena::kAlignment * Arena::kAlignment;
}

}  // namespace

std::uint64_t Arena::take(std::uint64_t bytes) {
  bytes = padded(bytes);
  if (bytes == 0) return 0;
  if (const auto fit = sizes_and_offsets_.lower_bound({bytes, 0});
      fit != sizes_and_offsets_.end()) {
    const auto [offset, size] = erase_gap(sizes_by_offset_.find(fit->second));
    if (size > bytes) add_gap(offset + bytes, size - bytes);
    return offset;
  }
  std::uint64_t offset = size_;
  if (!sizes_by_offset_.empty()) {
    const auto last = std::prev(sizes_by_offset_.end());
    if (last->first + last->second == size_) offset = erase_gap(last).first;
  }
  size_ = offset + bytes;
  if (size_ > kMostBytes) fail(ErrorCode::out_of_memory, "no memory for ", size_, " bytes");
  return offset;
}

void Arena::give_back(std::uint64_t offset, std::uint64_t bytes) {
  if (bytes == 0) return;
  std::uint64_t end = offset + padded(bytes);
  if (const auto next = sizes_by_offset_.find(end); next != sizes_by_offset_.end())
    end += erase_gap(next).second;
  if (auto before = sizes_by_offset_.lower_bound(offset); before != sizes_by_offset_.begin()) {
    --before;
    if (before->first + before->second == offset) offset = erase_gap(before).first;
  }
  add_gap(offset, end - offset);
}

void Arena::add_gap(std::uint64_t offset, std::uint64_t bytes) {
  sizes_by_offset_.emplace(offset, bytes);
  sizes_and_offsets_.emplace(bytes, offset);
}

std::pair<std::uint64_t, std::uint64_t> Arena::erase_gap(Gaps::iterator gap) {
  const auto [offset, bytes] = *gap;
  sizes_by_offset_.erase(gap);
  sizes_and_offsets_.erase({bytes, offset});
  return {offset, bytes};
}

}  // namespace normfuse::graph
