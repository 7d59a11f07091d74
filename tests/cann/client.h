// What a client of the CANN interfaces does, for tests.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "support/problem.h"

namespace normfuse::test {

inline aclDataType acl_type_of(DType dtype) {
  if (dtype == DType::int8) return ACL_INT8;
  return dtype == DType::float32 ? ACL_FLOAT : dtype == DType::float16 ? ACL_FLOAT16 : ACL_BF16;
}

/// Expects that status, and a message that contains `text`.
inline testing::AssertionResult failed(int status, int wanted, const std::string& text) {
  const char* recent = aclGetRecentErrMsg();
  const std::string message = recent != nullptr ? recent : "(no message)";
  if (status == wanted && message.find(text) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

inline testing::AssertionResult succeeded(int status) {
  return status == 0 ? testing::AssertionSuccess() : failed(status, 0, "?");
}

using TensorHandle = std::shared_ptr<aclTensor>;

/// The storage shape is the view's, as in the vendor's examples.
inline TensorHandle describe(void* storage, const TensorDesc& desc, std::int64_t offset = 0,
                             aclFormat format = ACL_FORMAT_ND) {
  const std::int64_t* strides = desc.strides.empty() ? nullptr : desc.strides.begin();
  return {aclCreateTensor(desc.shape.begin(), desc.shape.size(), acl_type_of(desc.dtype), strides,
                          offset, format, desc.shape.begin(), desc.shape.size(), storage),
          aclDestroyTensor};
}

inline TensorHandle describe(const GuardedTensor& tensor) {
  return describe(tensor.data(), tensor.desc());
}

inline std::shared_ptr<void> device_memory(std::size_t size) {
  void* memory = nullptr;
  EXPECT_TRUE(succeeded(aclrtMalloc(&memory, size, ACL_MEM_MALLOC_HUGE_FIRST)));
  return {memory, aclrtFree};
}

class CannTest : public testing::Test {
 protected:
  CannTest() {
    EXPECT_TRUE(succeeded(aclInit(nullptr)));
    EXPECT_TRUE(succeeded(aclrtSetDevice(0)));
    EXPECT_TRUE(succeeded(aclrtCreateStream(&stream_)));
    aclGetRecentErrMsg();
  }
  ~CannTest() override {
    unsetenv("NORMFUSE_SOC");
    unsetenv("NORMFUSE_ROUNDING");
    aclrtDestroyStream(stream_);
    aclFinalize();
  }

  static void restart_with(const char* variable, std::string_view value) {
    setenv(variable, std::string(value).c_str(), 1);
    EXPECT_TRUE(succeeded(aclInit(nullptr)));
  }

  aclrtStream stream_ = nullptr;
};

}  // namespace normfuse::test
