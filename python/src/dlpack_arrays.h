// The arrays of any other library.
#pragma once

#include "arguments.h"

namespace normfuse::python::dlpack {

/// The view is good for as long as `loan` is kept.
TensorView view_of(const Argument& argument, nb::ndarray<nb::ro>& loan);

/// Takes over a tensor's memory, as an array of `model`'s library or else of NumPy.
nb::object wrap_like(nb::handle model, Tensor tensor);

}  // namespace normfuse::python::dlpack
