// Which CPUs a call may spread over.
#pragma once

#include <sched.h>

namespace normfuse {

struct Affinity {
  cpu_set_t cpus;
  int count;
};

/// Linux has a mask for each thread and none for the process. This is the main thread's, the
/// calling one's, and the CPUs that OpenMP shares out if it has pinned them. It is read again
/// after a few milliseconds, or at once if `afresh`.
const Affinity& affinity(bool afresh = false);

}  // namespace normfuse
