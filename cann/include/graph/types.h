// GE's dtypes and formats.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "ge_error_codes.h"

namespace ge {

enum DataType : int {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT16 = 6,
  DT_UINT16 = 7,
  DT_UINT32 = 8,
  DT_INT64 = 9,
  DT_UINT64 = 10,
  DT_DOUBLE = 11,
  DT_BOOL = 12,
  DT_STRING = 13,
  DT_DUAL_SUB_INT8 = 14,
  DT_DUAL_SUB_UINT8 = 15,
  DT_COMPLEX64 = 16,
  DT_COMPLEX128 = 17,
  DT_QINT8 = 18,
  DT_QINT16 = 19,
  DT_QINT32 = 20,
  DT_QUINT8 = 21,
  DT_QUINT16 = 22,
  DT_RESOURCE = 23,
  DT_STRING_REF = 24,
  DT_DUAL = 25,
  DT_VARIANT = 26,
  DT_BF16 = 27,
  DT_UNDEFINED = 28,
  DT_INT4 = 29,
  DT_UINT1 = 30,
  DT_INT2 = 31,
  DT_UINT2 = 32,
  DT_COMPLEX32 = 33,
  DT_HIFLOAT8 = 34,
  DT_FLOAT8_E5M2 = 35,
  DT_FLOAT8_E4M3FN = 36,
  DT_FLOAT8_E8M0 = 37,
  DT_FLOAT6_E3M2 = 38,
  DT_FLOAT6_E2M3 = 39,
  DT_FLOAT4_E2M1 = 40,
  DT_FLOAT4_E1M2 = 41,
};

enum Format : int {
  FORMAT_NCHW = 0,
  FORMAT_NHWC = 1,
  FORMAT_ND = 2,
  FORMAT_NC1HWC0 = 3,
  FORMAT_FRACTAL_Z = 4,
  FORMAT_NC1HWC0_C04 = 12,
  FORMAT_CHWN = 14,
  FORMAT_HWCN = 16,
  FORMAT_NDHWC = 27,
  FORMAT_FRACTAL_NZ = 29,
  FORMAT_NCDHW = 30,
  FORMAT_NDC1HWC0 = 32,
  FORMAT_FRACTAL_Z_3D = 33,
  FORMAT_NC = 35,
  FORMAT_NCL = 47,
};

constexpr int64_t UNKNOWN_DIM = -1;
/// The dims of a shape of which not even the rank is known.
const std::vector<int64_t> UNKNOWN_RANK = {-2};

/// The dtypes that a port of a REG_OP takes.
class NORMFUSE_GE_API TensorType {
 public:
  explicit TensorType(DataType type) : types_(1, type) {}
  TensorType(std::initializer_list<DataType> types) : types_(types) {}

  static TensorType ALL() { return std::initializer_list<DataType>(); }
  /// Every kind of number.
  static TensorType BasicType() {
    return {DT_FLOAT,  DT_FLOAT16, DT_BF16,    DT_DOUBLE,    DT_INT8,      DT_INT16,     DT_INT32,
            DT_INT64,  DT_UINT8,   DT_UINT16,  DT_UINT32,    DT_UINT64,    DT_QINT8,     DT_QINT16,
            DT_QINT32, DT_QUINT8,  DT_QUINT16, DT_COMPLEX32, DT_COMPLEX64, DT_COMPLEX128};
  }
  static TensorType IndexNumberType() { return {DT_INT32, DT_INT64}; }

 private:
  friend struct detail::Access;
  // Empty for all.
  std::vector<DataType> types_;
};

}  // namespace ge
