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

// The start of DLPack's versioned tensor.
struct Versioned {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kIsCopied = 2;

  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* manager;
  void* deleter;
  std::uint64_t flags;
};

// Only a capsule of DLPack 1.0 or later tells whether writing is allowed, and reaches the array.
nb::object writable_capsule(const Argument& argument) {
  nb::object capsule;
  try {
    capsule = argument.object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) {
    argument.refuse(
        ErrorCode::invalid_argument,
        "may be read-only: it lacks DLPack 1.0, which would tell, but must be writable");
  }
  const auto* tensor =
      static_cast<const Versioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if ((tensor->flags & Versioned::kReadOnly) != 0) argument.refuse_read_only();
  if ((tensor->flags & Versioned::kIsCopied) != 0)
    argument.refuse(ErrorCode::invalid_argument, "lends only a copy, but must be writable");
  return capsule;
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
  const nb::object lender =
      argument.is_written ? writable_capsule(argument) : nb::borrow(argument.object);
  if (!nb::try_cast(lender, loan, /*convert=*/false))
    argument.refuse(ErrorCode::invalid_dtype, "could not be read through DLPack");
  if (loan.device_type() != nb::device::cpu::value) {
    argument.refuse(ErrorCode::unsupported, "is on DLPack device type ", loan.device_type(),
                    ", but must be on the CPU");
  }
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
  if (importer.is_none()) return numpy::wrap(std::move(tensor));
  const DType wanted = tensor.dtype();
  const std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  const nb::dlpack::dtype dtype = to_dlpack(tensor.dtype());
  void* data = tensor.data();
  nb::object array = importer(nb::ndarray<nb::array_api>(data, shape.size(), shape.data(),
                                                         owner_of(std::move(tensor)), nullptr,
                                                         dtype, nb::device::cpu::value));
  // JAX narrows 64 bits without a word, unless it was told to keep them.
  if (nb::ndarray<nb::ro> loan; size_of(wanted) == 8 &&
                                nb::try_cast(array, loan, /*convert=*/false) &&
                                loan.dtype() != dtype) {
    fail(ErrorCode::invalid_dtype, "the result has dtype ", wanted, ", which ",
         nb::inst_name(array).c_str(),
         " would narrow; turn on its library's 64-bit types, or pass NumPy arrays");
  }
  return array;
}

}  // namespace normfuse::python::dlpack
