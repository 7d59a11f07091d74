// Arrays of whichever library.
#pragma once

#include <vector>

#include "arguments.h"
#include "dlpack_arrays.h"
#include "numpy_arrays.h"
#include "torch_tensors.h"

namespace normfuse::python {

inline bool is_torch_tensor(nb::handle object) {
  return !object.is_none() && !numpy::is_array(object) && torch::is_tensor(object);
}

/// The views that it gives are good for as long as it lasts.
class Loans {
 public:
  TensorView borrow(const Argument& argument, bool is_torch) {
    if (is_torch) return torch::view_of(argument);
    if (numpy::is_array(argument.object)) return numpy::view_of(argument);
    return dlpack::view_of(argument, held_.emplace_back());
  }

 private:
  std::vector<nb::ndarray<nb::ro>> held_;
};

/// Takes over a tensor's memory, as an array of `model`'s library or else of NumPy.
inline nb::object wrap_like(nb::handle model, Tensor tensor) {
  if (model.is_none() || numpy::is_array(model)) return numpy::wrap(std::move(tensor));
  return dlpack::wrap_like(model, std::move(tensor));
}

}  // namespace normfuse::python
