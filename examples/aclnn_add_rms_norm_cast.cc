// A program as one would write it for an Ascend device: C++11, and no word of normfuse.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_add_rms_norm_cast.h"

namespace {

void check(int status) {
  if (status == ACL_SUCCESS) return;
  const char* message = aclGetRecentErrMsg();
  std::fprintf(stderr, "error %d: %s", status, message != nullptr ? message : "\n");
  std::exit(1);
}

// Device memory filled with one value, and its descriptor.
template <class T>
class DeviceTensor {
 public:
  DeviceTensor(const std::vector<int64_t>& shape, aclDataType type, T value) {
    size_t count = 1;
    for (const int64_t length : shape) count *= length;
    const std::vector<T> host(count, value);
    const size_t bytes = count * sizeof(T);
    check(aclrtMalloc(&memory_, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(memory_, bytes, host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    tensor_ = aclCreateTensor(shape.data(), shape.size(), type, nullptr, 0, ACL_FORMAT_ND,
                              shape.data(), shape.size(), memory_);
  }
  ~DeviceTensor() {
    check(aclDestroyTensor(tensor_));
    check(aclrtFree(memory_));
  }

  const aclTensor* get() const { return tensor_; }

  T first() const {
    T value;
    check(aclrtMemcpy(&value, sizeof value, memory_, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST));
    return value;
  }

 private:
  void* memory_ = nullptr;
  aclTensor* tensor_ = nullptr;
};

void normalise(aclrtStream stream) {
  const std::vector<int64_t> shape = {8, 4096};
  const DeviceTensor<aclFloat16> x1(shape, ACL_FLOAT16, aclFloatToFloat16(1));
  const DeviceTensor<aclFloat16> x2(shape, ACL_FLOAT16, aclFloatToFloat16(3));
  const DeviceTensor<aclFloat16> gamma({4096}, ACL_FLOAT16, aclFloatToFloat16(1.5));
  const DeviceTensor<float> y1(shape, ACL_FLOAT, 0);
  const DeviceTensor<aclFloat16> y2(shape, ACL_FLOAT16, 0);
  const DeviceTensor<float> rstd({8, 1}, ACL_FLOAT, 0);
  const DeviceTensor<aclFloat16> x(shape, ACL_FLOAT16, 0);

  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  check(aclnnAddRmsNormCastGetWorkspaceSize(x1.get(), x2.get(), gamma.get(), 1e-6, y1.get(),
                                            y2.get(), rstd.get(), x.get(), &workspace_size,
                                            &executor));
  void* workspace = nullptr;
  if (workspace_size > 0) check(aclrtMalloc(&workspace, workspace_size, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclnnAddRmsNormCast(workspace, workspace_size, executor, stream));
  check(aclrtSynchronizeStream(stream));
  if (workspace != nullptr) check(aclrtFree(workspace));

  std::printf("x = %g, rstd = %g, y = %g\n", aclFloat16ToFloat(x.first()), rstd.first(),
              y1.first());
}

}  // namespace

int main() {
  aclrtStream stream = nullptr;
  check(aclInit(nullptr));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));
  normalise(stream);
  check(aclrtDestroyStream(stream));
  check(aclrtResetDevice(0));
  check(aclFinalize());
}
