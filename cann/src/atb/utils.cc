#include "atb/utils.h"

namespace atb {

const char* Utils::VersionText() { return "normfuse " NORMFUSE_VERSION_TEXT; }

uint64_t Utils::GetTensorNumel(const TensorDesc& tensorDesc) {
  const Dims& shape = tensorDesc.shape;
  if (shape.dimNum == 0 || shape.dimNum > MAX_DIM) return 0;
  uint64_t count = 1;
  for (uint64_t axis = 0; axis < shape.dimNum; ++axis) {
    if (shape.dims[axis] < 0 || __builtin_mul_overflow(count, shape.dims[axis], &count)) return 0;
  }
  return count;
}

uint64_t Utils::GetTensorSize(const TensorDesc& tensorDesc) {
  uint64_t bytes = 0;
  const size_t element = aclDataTypeSize(tensorDesc.dtype);
  return __builtin_mul_overflow(GetTensorNumel(tensorDesc), element, &bytes) ? 0 : bytes;
}

uint64_t Utils::GetTensorNumel(const Tensor& tensor) { return GetTensorNumel(tensor.desc); }
uint64_t Utils::GetTensorSize(const Tensor& tensor) { return GetTensorSize(tensor.desc); }

}  // namespace atb
