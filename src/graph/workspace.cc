#include "graph/workspace.h"

#include "support/limits.h"

namespace normfuse::graph {

WorkspacePool::Lease::Lease(WorkspacePool& pool, std::uint64_t bytes) : pool_(pool) {
  if (bytes == 0) return;
  {
    const std::scoped_lock lock(pool.mutex_);
    if (!pool.idle_.empty()) held_.splice(held_.end(), pool.idle_, pool.idle_.begin());
  }
  if (!held_.empty() && held_.front().size_bytes() >= bytes) return;
  held_.clear();
  // A sequence that grows by a token per run should not fault in new memory each time.
  held_.emplace_back(DType::uint8, shape_for_bytes(bytes + bytes / 8));
}

WorkspacePool::Lease::~Lease() {
  if (held_.empty()) return;
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.begin(), held_);
}

std::span<std::byte> WorkspacePool::Lease::bytes() {
  if (held_.empty()) return {};
  return {static_cast<std::byte*>(held_.front().data()), held_.front().size_bytes()};
}

}  // namespace normfuse::graph
