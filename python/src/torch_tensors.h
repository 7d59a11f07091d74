// PyTorch's tensors, with no link to PyTorch. All but `is_tensor` needs `bind` to have been called.
#pragma once

#include "arguments.h"

namespace normfuse::python::torch {

/// Each of `watchers` says whether something, such as a tracer, has to see every operator now.
void bind(const nb::tuple& watchers);

bool is_tensor(nb::handle object);

/// Whether the dispatcher would do nothing for these, which may be anything, but see to autograd.
bool are_plain(std::span<const nb::handle> objects);
/// For plain tensors, and None.
bool need_autograd(std::span<const nb::handle> objects);

/// Thrown for a tensor that only looks plain, such as a batch of gradients.
struct NoMemoryToLend : Error {
  using Error::Error;
};

TensorView view_of(const Argument& argument);
/// For a `torch.dtype`.
DType dtype_of(const Argument& argument);

/// A tensor at hand, which a new one may resemble.
struct Model {
  nb::handle tensor;
  const TensorDesc* desc = nullptr;
};
nb::object allocate(const Argument& argument, const TensorDesc& desc, void*& data,
                    const Model& model = {});
/// Tells autograd that they have been written.
void bump_versions(std::span<const nb::handle> tensors);
/// For a GPU.
void* current_stream(Device device);
ThreadPool* pool();

}  // namespace normfuse::python::torch
