#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <span>

#include "normfuse/tensor.h"
#include "support/fork.h"

namespace normfuse::graph {

/// Workspaces that are kept from run to run: as many as have run at once, each as large as the
/// largest run that used it.
class WorkspacePool {
 public:
  /// One of them, for as long as this lasts.
  class Lease {
   public:
    Lease(WorkspacePool& pool, std::uint64_t bytes);
    Lease(const Lease&) = delete;
    ~Lease();

    std::span<std::byte> bytes();

   private:
    WorkspacePool& pool_;
    /// At most one. It moves between lists without an allocation.
    std::list<Tensor> held_;
  };

 private:
  ForkSafeMutex mutex_;
  std::list<Tensor> idle_;
};

}  // namespace normfuse::graph
