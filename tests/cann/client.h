// What a client of the CANN interfaces does, for tests.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "support/problem.h"

namespace normfuse::test {

inline aclDataType acl_type_of(DType dtype) {
  using enum DType;
  static const std::map<DType, aclDataType> types{
      {float32, ACL_FLOAT}, {float16, ACL_FLOAT16}, {bfloat16, ACL_BF16}, {float64, ACL_DOUBLE},
      {int8, ACL_INT8},     {int32, ACL_INT32},     {int64, ACL_INT64}};
  return types.at(dtype);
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

class AclnnTest : public CannTest {
 protected:
  template <class PhaseOne, class PhaseTwo, class... Arguments>
  int run(PhaseOne phase_one, PhaseTwo phase_two, Arguments... arguments) {
    std::uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const int status = phase_one(arguments..., &size, &executor);
    return status != 0 ? status : phase_two(device_memory(size + 1).get(), size, executor, stream_);
  }

  /// Null for a tensor that is left out.
  aclTensor* of(const GuardedTensor& tensor) {
    return tensor.data() != nullptr ? handles_.emplace_back(describe(tensor)).get() : nullptr;
  }

  template <class T>
  static std::shared_ptr<aclScalar> scalar(T value, aclDataType type) {
    return {aclCreateScalar(&value, type), aclDestroyScalar};
  }

  std::vector<TensorHandle> handles_;
};

}  // namespace normfuse::test
