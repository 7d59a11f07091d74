// PyTorch's tensors, with no link to PyTorch. All but `is_tensor` needs `bind` to have been called.
#pragma once

#include <optional>

#include "arguments.h"

namespace normfuse::python::torch {

/// Each of `watchers` says whether something, such as a tracer, has to see every operator now.
void bind(const nb::tuple& watchers);

bool is_tensor(nb::handle object);

bool is_watched();
/// Whether each is None, or a tensor of no subclass whose memory holds its values.
bool have_plain_types(std::span<const nb::handle> objects);
/// Whether the dispatcher would do nothing for these, which may be anything, but see to autograd.
bool are_plain(std::span<const nb::handle> objects);
/// For plain tensors, and None.
bool need_autograd(std::span<const nb::handle> objects);

/// Thrown for a tensor that only looks plain, such as a batch of gradients.
struct NoMemoryToLend : Error {
  using Error::Error;
};

TensorView view_of(const Argument& argument);
/// Empty for a tensor that is neither on the CPU nor on CUDA, or that no operator takes.
std::optional<TensorView> ordinary_view_of(nb::handle tensor);
bool is_cuda_autocast_on();
/// By byte span, with any tensor in lists or tuples that nest up to `depth` deep.
bool may_overlap(nb::handle tensor, nb::handle others, int depth);
/// For a `torch.dtype`.
DType dtype_of(const Argument& argument);

/// With PyTorch's memory, so its storage can be resized. It has the desc's strides,
/// which must leave no gaps.
nb::object allocate(const Argument& argument, const TensorDesc& desc, void*& data);
/// The same, but a large one is not kept for reuse. A model's memory stays what it was.
nb::object allocate_fresh(const Argument& argument, const TensorDesc& desc, void*& data);
/// Tells autograd that they have been written.
void bump_versions(std::span<const nb::handle> tensors);
/// For a GPU.
void* current_stream(Device device);
ThreadPool* pool();

}  // namespace normfuse::python::torch
