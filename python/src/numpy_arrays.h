// NumPy arrays, through NumPy's own C interface: neither DLPack nor a buffer can carry its
// bfloat16.
#pragma once

#include "arguments.h"

namespace normfuse::python::numpy {

void load();

bool is_array(nb::handle object);
TensorView view_of(const Argument& argument);
/// Takes over a tensor's memory.
nb::object wrap(Tensor tensor);

/// Python's own number for one of NumPy's, and anything else as it is.
nb::object plain_scalar(nb::handle object);

}  // namespace normfuse::python::numpy
