// Stream capture.
#include <thread>

#include "aclnnop/aclnn_add.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

using testing::ElementsAre;

class StreamCapture : public AclnnTest {
 protected:
  ~StreamCapture() override { aclmdlRIDestroy(recording_); }

  int begin(aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) {
    return aclmdlRICaptureBegin(stream_, mode);
  }
  int end() { return aclmdlRICaptureEnd(stream_, &recording_); }
  int replay() { return aclmdlRIExecuteAsync(recording_, nullptr); }
  int unsafe_call() { return aclrtMemset(step_.data(), 8, 0, 8); }

  aclmdlRICaptureStatus status() {
    aclmdlRICaptureStatus found{};
    EXPECT_TRUE(succeeded(aclmdlRICaptureGetInfo(stream_, &found, nullptr)));
    return found;
  }

  aclmdlRI recording_ = nullptr;
  GuardedTensor total_ = GuardedTensor({DType::float32, {2}}).fill({0});
  GuardedTensor step_ = GuardedTensor({DType::float32, {2}}).fill({1, 2});
};

TEST_F(StreamCapture, RecordsWithoutRunningAndOutlivesTheDescriptors) {
  const GuardedTensor copy(total_.desc());
  ASSERT_TRUE(succeeded(begin()));
  EXPECT_EQ(status(), ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
  EXPECT_TRUE(succeeded(run(aclnnInplaceAddGetWorkspaceSize, aclnnInplaceAdd, of(total_), of(step_),
                            scalar(2.0F, ACL_FLOAT).get())));
  EXPECT_TRUE(succeeded(
      aclrtMemcpyAsync(copy.data(), 8, total_.data(), 8, ACL_MEMCPY_DEVICE_TO_DEVICE, stream_)));
  handles_.clear();
  ASSERT_TRUE(succeeded(end()));
  EXPECT_EQ(status(), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
  EXPECT_TRUE(copy.untouched());
  EXPECT_THAT(total_.values(), ElementsAre(0, 0));

  EXPECT_TRUE(succeeded(replay()));
  step_.fill({10, 20});
  EXPECT_TRUE(succeeded(replay()));
  EXPECT_THAT(copy.values(), ElementsAre(22, 44));
  EXPECT_TRUE(succeeded(aclmdlRIDestroy(recording_)));
  EXPECT_TRUE(failed(replay(), 107017, "modelRI"));
}

TEST_F(StreamCapture, KeepsTheAddressesOfEachLaunch) {
  const GuardedTensor second = GuardedTensor(total_.desc()).fill({100});
  aclTensor* self = of(total_);
  std::uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  ASSERT_TRUE(succeeded(aclnnInplaceAddGetWorkspaceSize(
      self, of(step_), scalar(1.0F, ACL_FLOAT).get(), &size, &executor)));
  aclSetAclOpExecutorRepeatable(executor);
  ASSERT_TRUE(succeeded(begin()));
  for (void* row : {total_.data(), second.data()}) {
    EXPECT_TRUE(succeeded(aclSetTensorAddr(executor, 0, self, row)));
    EXPECT_TRUE(succeeded(aclnnInplaceAdd(nullptr, size, executor, stream_)));
  }
  aclDestroyAclOpExecutor(executor);
  ASSERT_TRUE(succeeded(end()));
  EXPECT_TRUE(succeeded(replay()));
  EXPECT_THAT(total_.values(), ElementsAre(1, 2));
  EXPECT_THAT(second.values(), ElementsAre(101, 102));
}

TEST_F(StreamCapture, TheModeSaysWhoseUnsafeCallsFailIt) {
  for (const auto mode : {ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
                          ACL_MODEL_RI_CAPTURE_MODE_RELAXED}) {
    for (const bool is_own : {true, false}) {
      const bool fails = mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL ||
                         (is_own && mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
      const auto call = [&] { EXPECT_EQ(unsafe_call(), fails ? 207000 : 0); };
      ASSERT_TRUE(succeeded(begin(mode)));
      is_own ? call() : std::thread(call).join();
      EXPECT_EQ(status(), fails ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
                                : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE);
      EXPECT_TRUE(fails ? failed(end(), 207000, "aclrtMemset") : succeeded(end()));
      aclmdlRIDestroy(recording_);
    }
  }
}

TEST_F(StreamCapture, AThreadMayRelaxItself) {
  auto mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  ASSERT_TRUE(succeeded(begin()));
  EXPECT_TRUE(succeeded(aclmdlRICaptureThreadExchangeMode(&mode)));
  EXPECT_EQ(mode, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  EXPECT_TRUE(succeeded(unsafe_call()));
  aclmdlRICaptureThreadExchangeMode(&mode);
  EXPECT_TRUE(succeeded(end()));
}

TEST_F(StreamCapture, Mistakes) {
  EXPECT_TRUE(failed(aclmdlRICaptureBegin(nullptr, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 100000,
                     "stream is null"));
  EXPECT_TRUE(failed(end(), 100000, "not being captured"));
  ASSERT_TRUE(succeeded(begin()));
  EXPECT_TRUE(failed(begin(), 100000, "already"));
  std::thread([&] { EXPECT_TRUE(failed(end(), 100000, "another thread")); }).join();
  EXPECT_TRUE(failed(aclrtSynchronizeStream(stream_), 207000, "during a capture"));
  EXPECT_TRUE(failed(end(), 207000, "has failed"));
  EXPECT_TRUE(succeeded(aclrtSynchronizeStream(stream_)));
}

}  // namespace
}  // namespace normfuse::test
