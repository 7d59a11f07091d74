#include "types.h"

#include <algorithm>
#include <array>

#include "support/fail.h"

namespace normfuse::cann {
namespace {

struct TypeFacts {
  aclDataType type;
  std::size_t size;
  DType dtype = DType::none;
};

constexpr auto kTypes = std::to_array<TypeFacts>({
    {ACL_FLOAT, 4, DType::float32},
    {ACL_FLOAT16, 2, DType::float16},
    {ACL_BF16, 2, DType::bfloat16},
    {ACL_DOUBLE, 8, DType::float64},
    {ACL_INT8, 1, DType::int8},
    {ACL_INT16, 2, DType::int16},
    {ACL_INT32, 4, DType::int32},
    {ACL_INT64, 8, DType::int64},
    {ACL_UINT8, 1, DType::uint8},
    {ACL_BOOL, 1, DType::boolean},
    {ACL_FLOAT8_E4M3FN, 1, DType::float8_e4m3fn},
    {ACL_FLOAT8_E5M2, 1, DType::float8_e5m2},
    {ACL_UINT16, 2},
    {ACL_UINT32, 4},
    {ACL_UINT64, 8},
    {ACL_COMPLEX32, 4},
    {ACL_COMPLEX64, 8},
    {ACL_COMPLEX128, 16},
    {ACL_HIFLOAT8, 1},
    {ACL_FLOAT8_E8M0, 1},
});

TypeFacts facts_of(std::int64_t type) {
  const auto* found = std::ranges::find(kTypes, type, &TypeFacts::type);
  return found != kTypes.end() ? *found : TypeFacts{ACL_DT_UNDEFINED, 0};
}

}  // namespace

DType find_dtype(std::int64_t type) { return facts_of(type).dtype; }

DType to_dtype(aclDataType type, std::string_view name) {
  const DType dtype = find_dtype(type);
  if (dtype == DType::none) {
    fail(ErrorCode::invalid_dtype, name, " has aclDataType ", static_cast<int>(type),
         ", which no operator here takes");
  }
  return dtype;
}

aclDataType to_acl_type(DType dtype) {
  return std::ranges::find(kTypes, dtype, &TypeFacts::dtype)->type;
}

std::optional<Format> find_format(int format) {
  switch (format) {
    case ACL_FORMAT_ND:
    case ACL_FORMAT_NC:
    case ACL_FORMAT_NCL:
    case ACL_FORMAT_NCHW:
    case ACL_FORMAT_NHWC:
    case ACL_FORMAT_HWCN:
    case ACL_FORMAT_NCDHW:
    case ACL_FORMAT_NDHWC:
      return Format::nd;
    case ACL_FORMAT_NC1HWC0:
      return Format::nc1hwc0;
    default:
      return std::nullopt;
  }
}

Format to_format(aclFormat format, std::string_view name) {
  if (const std::optional<Format> found = find_format(format)) return *found;
  fail(ErrorCode::invalid_format, name, " has aclFormat ", static_cast<int>(format),
       ", but must have a plain one such as ACL_FORMAT_ND; only TransData converts formats");
}

}  // namespace normfuse::cann

size_t aclDataTypeSize(aclDataType dataType) { return normfuse::cann::facts_of(dataType).size; }

float aclFloat16ToFloat(aclFloat16 value) { return std::bit_cast<normfuse::Float16>(value); }

aclFloat16 aclFloatToFloat16(float value) { return normfuse::Float16(value).bits; }
