// An ATB program that normalises the k of a packed qkv tensor where it lies.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "atb/atb_infer.h"

namespace {

constexpr int32_t kTokens = 4;
constexpr int32_t kHidden = 64;

void expect_success(int status) {
  if (status == 0) return;
  const char* message = aclGetRecentErrMsg();
  std::fputs(message != nullptr ? message : "failed\n", stderr);
  std::exit(1);
}

atb::Tensor describe(aclDataType dtype, const std::vector<int64_t>& shape) {
  atb::Tensor tensor;
  tensor.desc.dtype = dtype;
  tensor.desc.format = ACL_FORMAT_ND;
  for (const int64_t length : shape) tensor.desc.shape.dims[tensor.desc.shape.dimNum++] = length;
  tensor.dataSize = atb::Utils::GetTensorSize(tensor);
  return tensor;
}

// `values` is the whole buffer, which for x is larger than its shape.
atb::Tensor on_device(const std::vector<int64_t>& shape, const std::vector<float>& values) {
  std::vector<aclFloat16> halves(values.size());
  for (size_t i = 0; i < values.size(); ++i) halves[i] = aclFloatToFloat16(values[i]);
  const size_t bytes = halves.size() * sizeof(aclFloat16);
  atb::Tensor tensor = describe(ACL_FLOAT16, shape);
  expect_success(aclrtMalloc(&tensor.deviceData, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  expect_success(
      aclrtMemcpy(tensor.deviceData, bytes, halves.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  return tensor;
}

atb::Tensor on_host(std::vector<int32_t>& values) {
  atb::Tensor tensor = describe(ACL_INT32, {static_cast<int64_t>(values.size())});
  tensor.hostData = values.data();
  return tensor;
}

void normalise_k(atb::Context* context) {
  // Each token has q, k and v side by side. k goes 5, 7, 5, 7 and so on.
  std::vector<float> qkv(kTokens * 3 * kHidden, 0);
  for (int token = 0; token < kTokens; ++token) {
    for (int i = 0; i < kHidden; ++i) qkv[(3 * token + 1) * kHidden + i] = i % 2 == 0 ? 5 : 7;
  }
  std::vector<int32_t> strides = {3 * kHidden, 1};
  std::vector<int32_t> offset = {kHidden};

  atb::VariantPack pack;
  pack.inTensors = {
      on_device({kTokens, kHidden}, qkv), on_device({1, kHidden}, std::vector<float>(kHidden, 1)),
      on_device({1, kHidden}, std::vector<float>(kHidden, 0)), on_host(strides), on_host(offset)};
  pack.outTensors = {on_device({kTokens, kHidden}, std::vector<float>(kTokens * kHidden))};

  atb::infer::LayerNormWithStrideParam param;
  param.layerType = atb::infer::LayerNormWithStrideParam::LAYER_NORM_NORM;
  atb::Operation* operation = nullptr;
  expect_success(atb::CreateOperation(param, &operation));

  uint64_t size = 0;
  void* workspace = nullptr;
  expect_success(operation->Setup(pack, size, context));
  if (size > 0) expect_success(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
  expect_success(operation->Execute(pack, static_cast<uint8_t*>(workspace), size, context));
  expect_success(aclrtSynchronizeStream(context->GetExecuteStream()));

  std::vector<aclFloat16> y(4);
  expect_success(
      aclrtMemcpy(y.data(), 8, pack.outTensors[0].deviceData, 8, ACL_MEMCPY_DEVICE_TO_HOST));
  std::printf("k:");
  for (const aclFloat16 value : y) std::printf(" %g", aclFloat16ToFloat(value));
  std::printf("\n");

  expect_success(atb::DestroyOperation(operation));
  if (workspace != nullptr) expect_success(aclrtFree(workspace));
  for (size_t i = 0; i < 3; ++i) expect_success(aclrtFree(pack.inTensors[i].deviceData));
  expect_success(aclrtFree(pack.outTensors[0].deviceData));
}

}  // namespace

int main() {
  aclrtStream queue = nullptr;
  atb::Context* context = nullptr;
  expect_success(aclInit(nullptr));
  expect_success(aclrtSetDevice(0));
  expect_success(aclrtCreateStream(&queue));
  expect_success(atb::CreateContext(&context));
  expect_success(context->SetExecuteStream(queue));
  normalise_k(context);
  expect_success(atb::DestroyContext(context));
  expect_success(aclrtDestroyStream(queue));
  expect_success(aclFinalize());
}
