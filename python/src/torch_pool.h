#pragma once

#include "normfuse/threads.h"

namespace normfuse::python::torch {

/// PyTorch's own threads, so that two pools do not spin against each other. It must be loaded. Null
/// if it lacks the functions, which came in 2.10.
ThreadPool* find_pool();

}  // namespace normfuse::python::torch
