#include "dlpack_arrays.h"

#include <vector>

#include "numpy_arrays.h"

namespace normfuse::python::dlpack {
namespace {

// None if the library has no such function.
nb::object importer_of(nb::handle model) {
  if (nb::hasattr(model, "__array_namespace__"))
    return nb::getattr(model.attr("__array_namespace__")(), "from_dlpack", nb::none());
  const nb::object package = model.type().attr("__module__").attr("partition")(".")[0];
  return nb::getattr(nb::handle(PyImport_GetModuleDict()).attr("get")(package), "from_dlpack",
                     nb::none());
}

}  // namespace

TensorView view_of(const Argument& argument, nb::ndarray<nb::ro>& loan) {
  if (!nb::hasattr(argument.object, "__dlpack__"))
    argument.refuse_type("a NumPy array, a PyTorch tensor or an array with DLPack");
  if (nb::hasattr(argument.object, "__dlpack_device__")) {
    const nb::object device = argument.object.attr("__dlpack_device__")();
    if (!device[0].equal(nb::int_(nb::device::cpu::value))) {
      argument.refuse(ErrorCode::unsupported, "is on the DLPack device ", nb::repr(device).c_str(),
                      ", but must be on the CPU");
    }
  }
  if (!nb::try_cast(argument.object, loan, /*convert=*/false))
    argument.refuse(ErrorCode::invalid_dtype, "could not be read through DLPack");
  if (loan.device_type() != nb::device::cpu::value) {
    argument.refuse(ErrorCode::unsupported, "is on DLPack device type ", loan.device_type(),
                    ", but must be on the CPU");
  }
  if (nb::ndarray<> writable;
      argument.is_written && !nb::try_cast(argument.object, writable, /*convert=*/false))
    argument.refuse_read_only();
  return python::view_of(argument,
                         {const_cast<void*>(loan.data()),
                          {loan.device_type(), loan.device_id()},
                          static_cast<std::int32_t>(loan.ndim()),
                          loan.dtype(),
                          const_cast<std::int64_t*>(loan.shape_ptr()),
                          const_cast<std::int64_t*>(loan.stride_ptr())},
                         Device());
}

nb::object wrap_like(nb::handle model, Tensor tensor) {
  const nb::object importer = importer_of(model);
  return importer.is_none() ? numpy::wrap(std::move(tensor))
                            : wrap_with(importer, std::move(tensor));
}

nb::object wrap_with(nb::handle importer, Tensor tensor) {
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::dlpack::dtype dtype = to_dlpack(tensor.dtype());
  void* data = tensor.data();
  return importer(nb::ndarray<nb::array_api>(data, shape.size(), shape.data(),
                                             owner_of(std::move(tensor)), nullptr, dtype,
                                             nb::device::cpu::value));
}

}  // namespace normfuse::python::dlpack
