// The acl runtime.
#include <thread>

#include "cann/client.h"

namespace normfuse::test {
namespace {

using Runtime = CannTest;

TEST_F(Runtime, Initialisation) {
  EXPECT_TRUE(succeeded(aclInit("")));
  EXPECT_TRUE(succeeded(aclInit("/dev/null")));
  EXPECT_TRUE(succeeded(aclnnInit(nullptr)));
  EXPECT_TRUE(failed(aclInit("/no/such/acl.json"), 100003, "/no/such/acl.json"));
  EXPECT_TRUE(failed(aclInit("/"), 100003, "cannot read"));
  EXPECT_TRUE(succeeded(aclnnFinalize()));
  EXPECT_TRUE(succeeded(aclFinalize()));
}

TEST_F(Runtime, OneDevice) {
  std::uint32_t count = 0;
  std::int32_t id = -1;
  aclrtRunMode mode = ACL_DEVICE;
  EXPECT_TRUE(
      succeeded(aclrtGetDeviceCount(&count) | aclrtGetDevice(&id) | aclrtGetRunMode(&mode)));
  EXPECT_EQ(count, 1);
  EXPECT_EQ(id, 0);
  EXPECT_EQ(mode, ACL_HOST);
  EXPECT_TRUE(succeeded(aclrtSynchronizeDevice() | aclrtResetDevice(0)));
  EXPECT_TRUE(failed(aclrtSetDevice(1), 107001, "deviceId is 1"));
  EXPECT_TRUE(failed(aclrtResetDevice(-1), 107001, "deviceId is -1"));
  EXPECT_TRUE(failed(aclrtGetDevice(nullptr), 100000, "aclrtGetDevice: deviceId is null"));
}

TEST_F(Runtime, SocName) {
  EXPECT_STREQ(aclrtGetSocName(), "Ascend910B");
  restart_with("NORMFUSE_SOC", "Kirin9030");
  EXPECT_STREQ(aclrtGetSocName(), "Kirin9030");
  setenv("NORMFUSE_SOC", "ascend310", 1);
  EXPECT_TRUE(failed(aclInit(nullptr), 100000, "ascend910b, ascend910_93, ascend950, kirinx90 or"));
  EXPECT_EQ(aclrtGetSocName(), nullptr);
}

TEST_F(Runtime, ContextsAreCurrentPerThread) {
  const auto current = [] {
    aclrtContext context = nullptr;
    EXPECT_TRUE(succeeded(aclrtGetCurrentContext(&context)));
    return context;
  };
  void* const by_default = current();
  aclrtContext made = nullptr;
  ASSERT_TRUE(succeeded(aclrtCreateContext(&made, 0)));
  EXPECT_EQ(current(), made);
  std::jthread([&] {
    EXPECT_EQ(current(), by_default);
    EXPECT_TRUE(succeeded(aclrtSetCurrentContext(made)));
    EXPECT_EQ(current(), made);
  }).join();
  EXPECT_TRUE(succeeded(aclrtDestroyContext(made)));
  EXPECT_EQ(current(), by_default);
  EXPECT_TRUE(failed(aclrtSetCurrentContext(made), 107017, "context has been destroyed"));
  EXPECT_TRUE(failed(aclrtDestroyContext(by_default), 100000, "default"));
}

TEST_F(Runtime, ADestroyedStreamStaysDestroyed) {
  aclrtStream old = nullptr;
  aclrtStream next = nullptr;
  ASSERT_TRUE(succeeded(aclrtCreateStreamWithConfig(&old, 0, ACL_STREAM_FAST_LAUNCH)));
  ASSERT_TRUE(succeeded(aclrtDestroyStream(old)));
  ASSERT_TRUE(succeeded(aclrtCreateStream(&next)));
  char byte = 1;
  EXPECT_TRUE(failed(aclrtSynchronizeStream(old), 107017, "stream has been destroyed"));
  EXPECT_TRUE(failed(aclrtMemsetAsync(&byte, 1, 0, 1, old), 107017, "destroyed"));
  EXPECT_TRUE(failed(aclrtDestroyStream(old), 107017, "destroyed"));
  EXPECT_TRUE(failed(aclrtSynchronizeStream(&byte), 107017, "is not a stream"));
  EXPECT_TRUE(failed(aclrtSynchronizeEvent(next), 107017, "is not an event"));
  EXPECT_TRUE(failed(aclrtCreateStreamWithConfig(&old, 0, 64), 100000, "flags is 64"));
  EXPECT_EQ(byte, 1);
  EXPECT_TRUE(succeeded(aclrtSynchronizeStream(nullptr) | aclrtDestroyStream(next)));
}

TEST_F(Runtime, Events) {
  aclrtEvent start = nullptr;
  aclrtEvent end = nullptr;
  ASSERT_TRUE(succeeded(aclrtCreateEvent(&start) | aclrtCreateEvent(&end)));
  const auto is_complete = [&] {
    aclrtEventRecordedStatus status{};
    EXPECT_TRUE(succeeded(aclrtQueryEventStatus(end, &status)));
    return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  };
  float milliseconds = -1;
  EXPECT_FALSE(is_complete());
  EXPECT_TRUE(succeeded(aclrtRecordEvent(start, stream_)));
  EXPECT_TRUE(
      failed(aclrtEventElapsedTime(&milliseconds, start, end), 100000, "not been recorded"));
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_TRUE(succeeded(aclrtRecordEvent(end, nullptr)));
  EXPECT_TRUE(succeeded(aclrtStreamWaitEvent(stream_, end) | aclrtSynchronizeEvent(end)));
  EXPECT_TRUE(is_complete());
  EXPECT_TRUE(succeeded(aclrtEventElapsedTime(&milliseconds, start, end)));
  EXPECT_GE(milliseconds, 2);
  EXPECT_TRUE(succeeded(aclrtResetEvent(end, stream_)));
  EXPECT_FALSE(is_complete());
  EXPECT_TRUE(succeeded(aclrtDestroyEvent(start) | aclrtDestroyEvent(end)));
  EXPECT_TRUE(failed(aclrtRecordEvent(end, stream_), 107017, "event has been destroyed"));
}

TEST_F(Runtime, Allocation) {
  void* memory = nullptr;
  const auto policy = aclrtMemMallocPolicy(ACL_MEM_MALLOC_HUGE_ONLY | ACL_MEM_TYPE_HIGH_BAND_WIDTH);
  EXPECT_TRUE(failed(aclrtMalloc(&memory, 0, policy), 100000, "size is 0"));
  EXPECT_TRUE(failed(aclrtMalloc(nullptr, 1, policy), 100000, "devPtr is null"));
  EXPECT_TRUE(failed(aclrtMalloc(&memory, 1, aclrtMemMallocPolicy(9)), 100000, "policy is 9"));
  for (const std::size_t size : {std::size_t{1} << 50, SIZE_MAX}) {
    EXPECT_TRUE(failed(aclrtMalloc(&memory, size, policy), 207001, "no memory"));
  }
  EXPECT_EQ(memory, nullptr);
  ASSERT_TRUE(succeeded(aclrtMallocAlign32(&memory, 5, policy)));
  std::vector<std::shared_ptr<void>> blocks;
  for (std::size_t size = 1; size < 2000; size += 61)
    EXPECT_EQ(
        reinterpret_cast<std::uintptr_t>(blocks.emplace_back(device_memory(size)).get()) % 128, 0);
  EXPECT_TRUE(failed(aclrtFree(static_cast<char*>(memory) + 1), 207002, "is not one that"));
  EXPECT_TRUE(failed(aclrtFreeHost(memory), 207002, "is from aclrtMalloc,"));
  EXPECT_TRUE(succeeded(aclrtFree(memory)));
  EXPECT_TRUE(failed(aclrtFree(memory), 207002, "freed already"));

  std::size_t available = 0;
  std::size_t total = 0;
  EXPECT_TRUE(succeeded(aclrtGetMemInfo(ACL_HBM_MEM, &available, &total)));
  EXPECT_GT(available, 0);
  EXPECT_GT(total, available);
}

TEST_F(Runtime, CopiesAndFills) {
  const std::shared_ptr<void> device = device_memory(8);
  auto* block = static_cast<char*>(device.get());
  void* host = nullptr;
  ASSERT_TRUE(succeeded(aclrtMallocHost(&host, 8)));
  EXPECT_TRUE(succeeded(aclrtMemcpy(block, 8, "abcdefgh", 8, ACL_MEMCPY_HOST_TO_DEVICE)));
  EXPECT_TRUE(succeeded(aclrtMemset(block + 2, 6, 'x', 3)));
  EXPECT_TRUE(succeeded(aclrtMemcpy(nullptr, 0, nullptr, 0, ACL_MEMCPY_DEFAULT)));

  const char* zeros = "000000000";
  EXPECT_TRUE(failed(aclrtMemcpy(block, 4, zeros, 5, ACL_MEMCPY_DEFAULT), 100000,
                     "count is 5, but destMax is only 4"));
  EXPECT_TRUE(failed(aclrtMemcpy(block + 4, 5, zeros, 5, ACL_MEMCPY_DEFAULT), 100000,
                     "dst covers bytes 4 to 9 of its aclrtMalloc block, which has 8"));
  EXPECT_TRUE(failed(aclrtMemcpy(host, 8, block + 8, 1, ACL_MEMCPY_DEFAULT), 100000, "src covers"));
  EXPECT_TRUE(failed(aclrtMemcpy(block, 8, nullptr, 8, ACL_MEMCPY_DEFAULT), 100000, "src is null"));
  EXPECT_TRUE(failed(aclrtMemcpy(block, 8, zeros, 8, aclrtMemcpyKind(7)), 100000, "kind is 7"));
  EXPECT_TRUE(failed(aclrtMemset(block, 4, 0, 5), 100000, "maxCount"));
  EXPECT_TRUE(failed(aclrtMemset(block, SIZE_MAX, 0, SIZE_MAX), 100000, "at most 2^62"));

  EXPECT_TRUE(succeeded(aclrtMemcpyAsync(host, 8, block, 8, ACL_MEMCPY_DEVICE_TO_HOST, stream_)));
  EXPECT_EQ(std::string_view(static_cast<char*>(host), 8), "abxxxfgh");
  EXPECT_TRUE(succeeded(aclrtFreeHost(host)));
}

TEST_F(Runtime, MessagesArePerThreadAndNewestFirst) {
  aclrtSetDevice(1);
  aclrtSetDevice(2);
  std::jthread([] { EXPECT_EQ(aclGetRecentErrMsg(), nullptr); }).join();
  EXPECT_STREQ(aclGetRecentErrMsg(),
               "aclrtSetDevice: deviceId is 2, but must be 0\n"
               "aclrtSetDevice: deviceId is 1, but must be 0\n");
  EXPECT_EQ(aclGetRecentErrMsg(), nullptr);

  for (int id = 1; id <= 1000; ++id) aclrtSetDevice(id);
  EXPECT_THAT(aclGetRecentErrMsg(),
              testing::AllOf(testing::HasSubstr("is 1000,"), testing::EndsWith("but must be 0\n")));
}

TEST_F(Runtime, Types) {
  EXPECT_EQ(aclDataTypeSize(ACL_BF16), 2);
  EXPECT_EQ(aclDataTypeSize(ACL_COMPLEX128), 16);
  EXPECT_EQ(aclDataTypeSize(ACL_INT4), 0);
  EXPECT_EQ(aclFloatToFloat16(65520), 0x7C00);
  EXPECT_EQ(aclFloat16ToFloat(0xC100), -2.5);
}

}  // namespace
}  // namespace normfuse::test
