// Fresh pages cost more than an operator does, and PyTorch's allocator keeps none. Yet only its own
// memory can be resized. So we hold on to the storages of large results, and use one again once
// nothing else refers to it. All of this needs the GIL.
#pragma once

#include <cstddef>

#include "arguments.h"

namespace normfuse::python::torch {

/// A kept `torch.UntypedStorage` of just that size which is free, or else None.
nb::object find_free_storage(std::size_t bytes);
/// It lets go of the oldest, to stay within NORMFUSE_KEEP_MIB.
void keep_storage(nb::object storage, std::size_t bytes);
/// Returns the bytes of those that were free.
std::size_t release_storages();

}  // namespace normfuse::python::torch
