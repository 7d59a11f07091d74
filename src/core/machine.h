// What Linux says of the caches.
#pragma once

#include <cstdint>
#include <string>

namespace normfuse {

/// Data caches, in bytes. The defaults stand in where the system does not tell.
struct Caches {
  std::int64_t level1 = 32 << 10;
  std::int64_t level2 = 512 << 10;
  std::int64_t last_level = 16 << 20;
  /// A machine with more CPUs than this has several last-level caches.
  int cpus_per_last_level = 1 << 20;
  /// Whether the last level is spread over the mesh of a whole socket, as in Intel's servers. A
  /// core then gets little more from it than from memory, and shares it with dozens.
  bool is_last_level_distant = false;
};

/// `root` is put before every path, so that tests can lay out a machine of their own.
Caches read_caches(const std::string& root);

/// This machine's, read once.
const Caches& caches();

}  // namespace normfuse
