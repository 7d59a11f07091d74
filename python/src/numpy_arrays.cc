#include "numpy_arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <cstring>

namespace normfuse::python::numpy {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>);

// In the order of DType.
constexpr std::array kTypeNumbers{NPY_NOTYPE, NPY_FLOAT64, NPY_FLOAT32, NPY_FLOAT16, NPY_NOTYPE,
                                  NPY_INT64,  NPY_INT32,   NPY_INT16,   NPY_INT8,    NPY_UINT8,
                                  NPY_BOOL,   NPY_NOTYPE,  NPY_NOTYPE};

// ml_dtypes is imported only when one of its dtypes is met. Each is kept for good.
std::array<PyArray_Descr*, kTypeNumbers.size()> met_ml_dtypes{};

PyArray_Descr* of_ml_dtypes(DType dtype) {
  PyArray_Descr*& found = met_ml_dtypes[static_cast<std::size_t>(dtype)];
  if (found == nullptr) {
    const nb::object find = nb::module_::import_("normfuse._dtypes").attr("of_ml_dtypes");
    found = reinterpret_cast<PyArray_Descr*>(find(text_of(dtype).c_str()).release().ptr());
  }
  return found;
}

DType dtype_of(const Argument& argument, const PyArray_Descr& descr) {
  const int number = descr.type_num == NPY_LONGLONG ? NPY_INT64 : descr.type_num;
  const auto* found = std::ranges::find(kTypeNumbers, number);
  if (found != kTypeNumbers.end()) return static_cast<DType>(found - kTypeNumbers.begin());
  constexpr std::array kOfMlDTypes{DType::bfloat16, DType::float8_e4m3fn, DType::float8_e5m2};
  for (const DType dtype : kOfMlDTypes) {
    const PyArray_Descr* met = met_ml_dtypes[static_cast<std::size_t>(dtype)];
    if (met != nullptr && number == met->type_num) return dtype;
  }
  const nb::str name = nb::type_name(reinterpret_cast<PyObject*>(descr.typeobj));
  for (const DType dtype : kOfMlDTypes) {
    if (std::string_view(name.c_str()).ends_with(name_of(dtype)) &&
        number == of_ml_dtypes(dtype)->type_num)
      return dtype;
  }
  argument.refuse_dtype();
}

}  // namespace

void load() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

TensorView view_of(const Argument& argument) {
  auto* array = reinterpret_cast<PyArrayObject*>(argument.object.ptr());
  if (!PyArray_CheckExact(array) &&
      nb::isinstance(argument.object, nb::module_::import_("numpy.ma").attr("MaskedArray"))) {
    argument.refuse_type("an array without a mask");
  }
  if (PyArray_ISBYTESWAPPED(array))
    argument.refuse(ErrorCode::invalid_layout,
                    "is byte-swapped, but must be in this machine's order");
  if (argument.is_written && !PyArray_ISWRITEABLE(array)) argument.refuse_read_only();
  const DType dtype = dtype_of(argument, *PyArray_DESCR(array));
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  const auto size = static_cast<std::int64_t>(size_of(dtype));
  const bool is_dense = PyArray_IS_C_CONTIGUOUS(array);
  std::array<std::int64_t, kMaxRank> strides{};
  for (std::size_t axis = 0; !is_dense && axis < std::min(rank, kMaxRank); ++axis) {
    const std::int64_t bytes = PyArray_STRIDES(array)[axis];
    if (bytes % size != 0 && PyArray_DIMS(array)[axis] > 1) {
      argument.refuse(ErrorCode::invalid_layout, "has a stride of ", bytes,
                      " bytes, but its elements have ", size);
    }
    strides[axis] = bytes / size;
  }
  return {PyArray_DATA(array), describe(argument, dtype, rank, PyArray_DIMS(array),
                                        is_dense ? nullptr : strides.data())};
}

nb::object wrap(Tensor tensor) {
  const int number = kTypeNumbers[static_cast<std::size_t>(tensor.dtype())];
  PyArray_Descr* descr =
      number == NPY_NOTYPE ? of_ml_dtypes(tensor.dtype()) : PyArray_DescrFromType(number);
  if (number == NPY_NOTYPE) Py_INCREF(reinterpret_cast<PyObject*>(descr));
  const bool is_empty = tensor.data() == nullptr;
  nb::object array = nb::steal(PyArray_NewFromDescr(
      &PyArray_Type, descr, static_cast<int>(tensor.shape().size()), tensor.shape().begin(),
      nullptr, tensor.data(), is_empty ? 0 : NPY_ARRAY_CARRAY, nullptr));
  if (!array.is_valid()) throw nb::python_error();
  if (!is_empty && PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()),
                                         owner_of(std::move(tensor)).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

nb::object plain_scalar(nb::handle object) {
  return PyArray_IsScalar(object.ptr(), Generic) ? object.attr("item")() : nb::borrow(object);
}

}  // namespace normfuse::python::numpy
