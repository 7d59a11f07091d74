// The threads of the built-in pool.
//
// OpenMP, pthreadpool and Highway's pool all wait for every thread of a team to turn up, which on
// a busy machine takes a time slice. Here a caller offers each share of its work to an idle worker,
// and takes back those that have not been started once it has done its own. So a worker that is
// asleep, has no core, or was refused by the system costs the call only its help.
#pragma once

#include "normfuse/threads.h"

namespace normfuse {

/// As ThreadPool::parallel_for, on the calling thread and up to `threads - 1` workers. Callers
/// share those, so together they never have more.
void run_on_workers(int threads, int count, ThreadPool::Task task, const void* state);

/// Whether this thread is in a task of `run_on_workers`.
bool is_in_task();

}  // namespace normfuse
