#include "aclnn/values.h"

#include <cstddef>
#include <cstring>

#include "handle_table.h"
#include "normfuse/half.h"

namespace normfuse::cann {
namespace {

struct Scalar {
  aclDataType type;
  std::vector<std::byte> bytes;
};

auto& scalars() { return lasting_table<aclScalar, Scalar>(HandleKind::scalar, "an aclScalar"); }
auto& int_arrays() {
  return lasting_table<aclIntArray, std::vector<std::int64_t>>(HandleKind::int_array,
                                                               "an aclIntArray");
}
auto& float_arrays() {
  return lasting_table<aclFloatArray, std::vector<float>>(HandleKind::float_array,
                                                          "an aclFloatArray");
}
auto& bool_arrays() {
  return lasting_table<aclBoolArray, std::vector<bool>>(HandleKind::bool_array, "an aclBoolArray");
}

template <class T>
double number_as(const Scalar& scalar) {
  T value;
  std::memcpy(&value, scalar.bytes.data(), sizeof value);
  return static_cast<double>(value);
}

double number_in(const Scalar& scalar, std::string_view name) {
  switch (scalar.type) {
    case ACL_FLOAT:
      return number_as<float>(scalar);
    case ACL_DOUBLE:
      return number_as<double>(scalar);
    case ACL_FLOAT16:
      return number_as<Float16>(scalar);
    case ACL_BF16:
      return number_as<BFloat16>(scalar);
    case ACL_INT8:
      return number_as<std::int8_t>(scalar);
    case ACL_INT16:
      return number_as<std::int16_t>(scalar);
    case ACL_INT32:
      return number_as<std::int32_t>(scalar);
    case ACL_INT64:
      return number_as<std::int64_t>(scalar);
    case ACL_UINT8:
      return number_as<std::uint8_t>(scalar);
    case ACL_UINT16:
      return number_as<std::uint16_t>(scalar);
    case ACL_UINT32:
      return number_as<std::uint32_t>(scalar);
    case ACL_UINT64:
      return number_as<std::uint64_t>(scalar);
    case ACL_BOOL:
      return scalar.bytes[0] != std::byte{0} ? 1 : 0;
    default:
      refuse(ACLNN_ERR_PARAM_INVALID, name, " has aclDataType ", static_cast<int>(scalar.type),
             ", but must be a real number of 16 bits or more, or an integer");
  }
}

}  // namespace

double read_number(const aclScalar* scalar, std::string_view name) {
  return scalars().visit(required(scalar, name), name,
                         [&](const Scalar& found) { return number_in(found, name); });
}

std::vector<std::int64_t> read_array(const aclIntArray* array, std::string_view name) {
  return int_arrays().visit(array, name, [](const auto& found) { return found; });
}

std::vector<bool> read_array(const aclBoolArray* array, std::string_view name) {
  return bool_arrays().visit(array, name, [](const auto& found) { return found; });
}

}  // namespace normfuse::cann

using namespace normfuse::cann;

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return aclnn_create(__func__, [&] {
    const std::size_t size = aclDataTypeSize(dataType);
    if (size == 0) {
      refuse(ACLNN_ERR_PARAM_INVALID, "dataType is ", static_cast<int>(dataType),
             ", but must be a type of whole bytes");
    }
    return scalars().add({dataType, copy_array(static_cast<std::byte*>(value), size, "value")});
  });
}

aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) {
  return aclnn_create(__func__, [&] { return int_arrays().add(copy_array(value, size, "value")); });
}

aclFloatArray* aclCreateFloatArray(const float* value, uint64_t size) {
  return aclnn_create(__func__,
                      [&] { return float_arrays().add(copy_array(value, size, "value")); });
}

aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) {
  return aclnn_create(__func__,
                      [&] { return bool_arrays().add(copy_array(value, size, "value")); });
}

aclnnStatus aclDestroyScalar(const aclScalar* scalar) {
  return destroy(__func__, scalars(), scalar, "scalar");
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return destroy(__func__, int_arrays(), array, "array");
}

aclnnStatus aclDestroyFloatArray(const aclFloatArray* array) {
  return destroy(__func__, float_arrays(), array, "array");
}

aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) {
  return destroy(__func__, bool_arrays(), array, "array");
}

aclnnStatus aclGetIntArraySize(const aclIntArray* array, uint64_t* size) {
  return get_size(__func__, int_arrays(), array, size);
}

aclnnStatus aclGetFloatArraySize(const aclFloatArray* array, uint64_t* size) {
  return get_size(__func__, float_arrays(), array, size);
}

aclnnStatus aclGetBoolArraySize(const aclBoolArray* array, uint64_t* size) {
  return get_size(__func__, bool_arrays(), array, size);
}
