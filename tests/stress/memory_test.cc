// Memory over a long run, and when there is none.
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "all_ops.h"
#include "ge/ge_api.h"
#include "stress/rounds.h"
#include "support/allocations.h"

namespace normfuse::test {
namespace {

using Memory = CannTest;

std::size_t heap_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// Under a sanitizer, its own check for leaks is the judge.
TEST_F(Memory, StaysFlatOverManyAclnnRounds) {
  const auto run = [](int rounds) {
    // Every tenth has a width whose plan has been dropped.
    for (int round = 0; round < rounds; ++round)
      ASSERT_TRUE(aclnn_round(round % 10 == 0 ? 1 + round / 10 % 31 : 32));
  };
  run(1000);
  const std::size_t before = heap_in_use();
  run(NORMFUSE_IS_SANITIZED ? 10'000 : is_long_run() ? 1'000'000 : 100'000);
  // malloc's caches count as in use.
  EXPECT_LE(heap_in_use(), before + 32768);
}

#if !NORMFUSE_IS_SANITIZED

TEST_F(Memory, AnyFailedAllocationInAclnnIsAStatus) {
  int cols = 0;
  const auto round_with_a_new_plan = [&] { return aclnn_round(1 + ++cols % 31); };
  ASSERT_TRUE(round_with_a_new_plan());
  std::size_t nth = 1;
  for (;; ++nth) {
    failing_allocation = allocations + nth;
    const bool has_worked = round_with_a_new_plan();
    const bool was_reached = failing_allocation.exchange(0) <= allocations;
    ASSERT_NE(has_worked, was_reached) << nth;
    if (has_worked) break;
    EXPECT_THAT(aclGetRecentErrMsg(), testing::HasSubstr("memory")) << nth;
    EXPECT_TRUE(round_with_a_new_plan()) << nth;
  }
  EXPECT_GT(nth, 8);
}

// Leaves the process 64 MiB more of address space than it has.
class MemoryCap {
 public:
  MemoryCap() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit cap{pages * sysconf(_SC_PAGESIZE) + (64 << 20), before_.rlim_max};
    setrlimit(RLIMIT_AS, &cap);
  }
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Memory, ACapGivesErrorsAndLeavesTheLibraryUsable) {
  const CompiledGraph graph = compile_scaled_norm();
  ASSERT_TRUE(graph_round(graph, 64, 8192));
  const float one = 1;
  const auto ones = [&](std::int64_t mebibytes) {
    return ConstTensorView{&one, {DType::float32, {mebibytes, 1 << 18}, {0, 0}}};
  };
  release_memory();
  const MemoryCap cap;

  const auto code = ErrorCode::out_of_memory;
  EXPECT_TRUE(refused([&] { rms_norm(ones(256)); }, code, "memory"));
  EXPECT_TRUE(refused([&] { graph.run({ones(256)}); }, code, "memory"));
  // The output fits, and then the workspace does not.
  EXPECT_TRUE(refused([&] { graph.run({ones(40)}); }, code, "memory"));
  void* block = nullptr;
  EXPECT_TRUE(failed(aclrtMalloc(&block, 256 << 20, ACL_MEM_MALLOC_HUGE_FIRST),
                     ACL_ERROR_RT_MEMORY_ALLOCATION, "memory"));

  // What is kept of one size makes way for the next.
  for (const std::int64_t mebibytes : {40, 28, 48}) {
    const Tensor y = rms_norm(ones(mebibytes), {}, {.epsilon = 0}).y;
    EXPECT_EQ(std::ranges::count(y.values<float>(), 1), mebibytes << 18);
  }
  release_memory();
  EXPECT_TRUE(graph_round(graph, 64, 8192));
  EXPECT_TRUE(aclnn_round());
}

TEST_F(Memory, ACapFailsOneRunOfGe) {
  const std::map<ge::AscendString, ge::AscendString> no_options;
  ASSERT_EQ(ge::GEInitialize(no_options), ge::SUCCESS);
  const ge::op::Data column("column");
  const ge::op::Data row("row");
  const auto table = ge::op::Add("table").set_input_x1(column).set_input_x2(row);
  ge::Session session(no_options);
  ASSERT_EQ(session.AddGraph(1, ge::Graph().SetInputs({column, row}).SetOutputs({table})), 0);
  std::vector<ge::Tensor> outputs;
  const auto run = [&](std::int64_t side) {
    const std::vector<std::uint8_t> zeros(side * sizeof(float));
    const auto feed = [&](const ge::Shape& shape) {
      return ge::Tensor(ge::TensorDesc(shape, ge::FORMAT_ND, ge::DT_FLOAT), zeros);
    };
    return static_cast<int>(
        session.RunGraph(1, {feed(ge::Shape({side, 1})), feed(ge::Shape({side}))}, outputs));
  };
  ASSERT_TRUE(succeeded(run(512)));
  const MemoryCap cap;
  EXPECT_TRUE(failed(run(16384), -1, "memory"));
  EXPECT_TRUE(succeeded(run(16)));
  EXPECT_EQ(outputs.at(0).GetSize(), 1024);
  ge::GEFinalize();
}

#endif

}  // namespace
}  // namespace normfuse::test
