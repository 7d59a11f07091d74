#include "arguments.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <memory>

#include "numpy_arrays.h"

namespace normfuse::python {

void Argument::refuse_type(std::string_view needed) const {
  refuse(ErrorCode::invalid_dtype, "has type ", nb::inst_name(object).c_str(), ", but must be ",
         needed);
}

void Argument::refuse_dtype() const {
  refuse(ErrorCode::invalid_dtype, "has dtype ",
         nb::str(nb::getattr(object, "dtype", nb::str("unknown"))).c_str(),
         ", which no operator takes");
}

TensorDesc describe(const Argument& argument, DType dtype, std::size_t rank,
                    const std::int64_t* shape, const std::int64_t* strides) {
  if (rank > kMaxRank)
    argument.refuse(ErrorCode::invalid_shape, "has rank ", rank, ", but the most is ", kMaxRank);
  TensorDesc desc{dtype, Dims(std::span(shape, rank))};
  // Unsigned, since the lengths have not been checked yet.
  std::uint64_t dense = 1;
  for (std::size_t axis = rank; strides != nullptr && axis-- > 0; dense *= shape[axis]) {
    if (shape[axis] == 1 || static_cast<std::uint64_t>(strides[axis]) == dense) continue;
    desc.strides = Dims(std::span(strides, rank));
    break;
  }
  return desc;
}

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  // DLPack's codes for these are newer than nanobind's list.
  if (is_float8(dtype)) return {std::uint8_t(dtype == DType::float8_e4m3fn ? 10 : 12), 8, 1};
  const Code code = dtype == DType::bfloat16  ? Code::Bfloat
                    : dtype == DType::boolean ? Code::Bool
                    : dtype == DType::uint8   ? Code::UInt
                    : is_integer(dtype)       ? Code::Int
                                              : Code::Float;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

TensorView view_of(const Argument& argument, const nb::dlpack::dltensor& tensor, Device device) {
  const auto* dtype =
      std::ranges::find_if(kAllDTypes, [&](DType each) { return to_dlpack(each) == tensor.dtype; });
  if (dtype == kAllDTypes.end()) argument.refuse_dtype();
  void* data =
      tensor.data != nullptr ? static_cast<char*>(tensor.data) + tensor.byte_offset : nullptr;
  TensorView view{data, describe(argument, *dtype, tensor.ndim, tensor.shape, tensor.strides)};
  view.desc.device = device;
  return view;
}

nb::capsule owner_of(Tensor tensor) {
  auto owned = std::make_unique<Tensor>(std::move(tensor));
  nb::capsule owner(owned.get(), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  owned.release();  // NOLINT(bugprone-unused-return-value): the capsule holds it
  return owner;
}

AttributeValue attribute_value(const Argument& argument, std::string_view kind) {
  const nb::object value = numpy::plain_scalar(argument.object);
  const bool is_bool = PyBool_Check(value.ptr());
  if (kind == "float" && PyFloat_Check(value.ptr())) return PyFloat_AsDouble(value.ptr());
  if (kind == "bool" && is_bool) return value.ptr() == Py_True;
  if (std::string text; kind == "str" && nb::try_cast(value, text)) return text;
  if ((kind != "int" && kind != "float") || is_bool || !PyLong_Check(value.ptr()))
    argument.refuse_type(kind);
  if (std::int64_t number = 0; nb::try_cast(value, number)) return number;
  argument.refuse(ErrorCode::invalid_attribute, "must fit in 64 bits");
}

AttributeValue attribute_value(const Argument& argument) {
  const nb::object value = numpy::plain_scalar(argument.object);
  if (PyBool_Check(value.ptr())) return attribute_value(argument, "bool");
  if (PyLong_Check(value.ptr())) return attribute_value(argument, "int");
  if (PyFloat_Check(value.ptr())) return attribute_value(argument, "float");
  if (PyUnicode_Check(value.ptr())) return attribute_value(argument, "str");
  argument.refuse_type("bool, int, float or str");
}

}  // namespace normfuse::python
