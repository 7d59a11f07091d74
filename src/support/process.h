// What Linux says of this process. `root` is put before every path, for tests.
#pragma once

#include <optional>
#include <string>

namespace normfuse {

/// The tightest quota of the process's cgroup (v1 or v2) and its ancestors, in CPUs rounded up.
std::optional<int> read_cpu_quota(const std::string& root);

/// Whether this process is a forked copy of its parent, rather than a program started afresh.
bool is_forked_without_exec(const std::string& root);

}  // namespace normfuse
