// The two phases, through AddRmsNormCast.
#include <cmath>
#include <thread>

#include "aclnnop/aclnn_add_rms_norm_cast.h"
#include "cann/client.h"

namespace normfuse::test {
namespace {

enum : std::size_t { kX1, kX2, kGamma, kY1, kY2, kRstd, kX };

// A call whose tensors lie between guard pages, so none is from aclrtMalloc.
struct TwoPhases {
  explicit TwoPhases(Problem of) : problem(std::move(of)), outputs(problem.new_outputs()) {
    reset();
  }

  const GuardedTensor& tensor(std::size_t index) const {
    return index < kY1 ? problem.inputs[index] : outputs[index - kY1];
  }

  void reset() {
    handles.clear();
    for (std::size_t index = kX1; index <= kX; ++index) handles.push_back(describe(tensor(index)));
  }

  int prepare() {
    return aclnnAddRmsNormCastGetWorkspaceSize(
        handles[kX1].get(), handles[kX2].get(), handles[kGamma].get(), problem.options.epsilon,
        handles[kY1].get(), handles[kY2].get(), handles[kRstd].get(), handles[kX].get(),
        &workspace_size, &executor);
  }

  int launch(aclrtStream stream = nullptr) const {
    std::vector<std::byte> workspace(workspace_size);
    return aclnnAddRmsNormCast(workspace.data(), workspace_size, executor, stream);
  }

  int run() {
    const int status = prepare();
    return status != 0 ? status : launch();
  }

  testing::AssertionResult is_right() const { return accurate(outputs, problem.expected()); }
  bool wrote_nothing() const { return std::ranges::all_of(outputs, &GuardedTensor::untouched); }

  Problem problem;
  Tensors outputs;
  std::vector<TensorHandle> handles;
  std::uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
};

class Aclnn : public CannTest {
 protected:
  // Also puts the arguments right again.
  testing::AssertionResult refuses(int status, const std::string& text) {
    const auto result = failed(call_.run(), status, text);
    EXPECT_TRUE(call_.wrote_nothing());
    call_.reset();
    return result;
  }

  void redescribe(std::size_t index, const TensorDesc& desc, aclFormat format = ACL_FORMAT_ND) {
    call_.handles[index] = describe(call_.tensor(index).data(), desc, 0, format);
  }

  TwoPhases call_{random_problem(DType::float16, 8, 64)};
};

TEST_F(Aclnn, HasTheBitsOfTheCppCallInEachRounding) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    restart_with("NORMFUSE_ROUNDING", name_of(rounding));
    TwoPhases call(random_problem(dtype, 9, 333, {1e-3, rounding}));
    ASSERT_TRUE(succeeded(call.run()));
    EXPECT_TRUE(call.is_right());
    EXPECT_TRUE(same_bits(bits_of(call.outputs), bits_of(call.problem.run())));
  });
  setenv("NORMFUSE_ROUNDING", "up", 1);
  aclInit(nullptr);
  EXPECT_TRUE(refuses(161002, "NORMFUSE_ROUNDING is \"up\", but must be unfused, llama or once"));
}

TEST_F(Aclnn, ViewsWithOffsetsStridesAndLabels) {
  call_.problem.inputs[kX1] = call_.tensor(kX1).copy({-200, 3});
  const GuardedTensor& x1 = call_.tensor(kX1);
  call_.handles[kX1] = describe(static_cast<Float16*>(x1.data()) - 1400, x1.desc(), 1400);
  redescribe(kY2, call_.tensor(kY2).desc(), ACL_FORMAT_NCHW);
  redescribe(kRstd, {DType::float32, {8, 1}, {1, -12345}}, ACL_FORMAT_NCL);
  ASSERT_TRUE(succeeded(call_.run()));
  EXPECT_TRUE(call_.is_right());
}

TEST_F(Aclnn, ACallThatDiffersInOneThingGetsItsOwnPlan) {
  for (int round = 0; round < 40; ++round) {
    Problem problem = random_problem(DType::float16, 8, 64, {0.5 * (round % 20)});
    if (round % 3 == 0) problem.inputs[kX2] = problem.inputs[kX2].copy({1, 8});
    TwoPhases call(problem);
    ASSERT_TRUE(succeeded(call.run()));
    EXPECT_TRUE(call.is_right()) << round;
    call.handles[kY1] = call.handles[kY2];
    EXPECT_TRUE(failed(call.run(), 161002, "y1 has dtype float16"));
  }
}

TEST_F(Aclnn, NoRows) {
  EXPECT_TRUE(succeeded(TwoPhases(random_problem(DType::bfloat16, 0, 64)).run()));
}

TEST_F(Aclnn, Nulls) {
  for (std::size_t index = kX1; index <= kX; ++index) {
    call_.handles[index] = nullptr;
    EXPECT_TRUE(refuses(161001, " is null")) << index;
    call_.handles[index] = describe(nullptr, call_.tensor(index).desc(), 4);
    EXPECT_TRUE(refuses(161001, "has null data")) << index;
  }
  const aclTensor* t = call_.handles[kX1].get();
  std::uint64_t size = 7;
  EXPECT_TRUE(failed(aclnnAddRmsNormCastGetWorkspaceSize(t, t, t, 0, t, t, t, t, &size, nullptr),
                     161001, "aclnnAddRmsNormCastGetWorkspaceSize: executor is null"));
  EXPECT_TRUE(failed(aclnnAddRmsNormCast(nullptr, 0, nullptr, stream_), 161001, "executor"));
  EXPECT_EQ(size, 7);
}

TEST_F(Aclnn, DTypes) {
  redescribe(kX2, {DType::bfloat16, {8, 64}});
  EXPECT_TRUE(refuses(161002, "x2 has dtype bfloat16"));
  redescribe(kGamma, {DType::float32, {64}});
  EXPECT_TRUE(
      refuses(161002, "gamma has dtype float32, but must have float16 (as x1) on ascend910b"));
  const std::int64_t length = 64;
  call_.handles[kGamma] = {
      aclCreateTensor(&length, 1, ACL_UINT16, nullptr, 0, ACL_FORMAT_ND, &length, 1, nullptr),
      aclDestroyTensor};
  EXPECT_TRUE(refuses(161002, "gamma has aclDataType 7"));
}

TEST_F(Aclnn, Products) {
  for (const std::string soc :
       {"ascend910b", "ascend910_93", "ascend950", "kirinx90", "kirin9030"}) {
    restart_with("NORMFUSE_SOC", soc);
    EXPECT_TRUE(succeeded(call_.run()));
    const int status = TwoPhases(random_problem(DType::bfloat16, 2, 8)).run();
    EXPECT_TRUE(soc[0] == 'k' ? failed(status, 161002, "must have float16 on " + soc)
                              : succeeded(status));
  }
}

TEST_F(Aclnn, ShapesLayoutsAndEpsilon) {
  redescribe(kGamma, {DType::float16, {32}});
  EXPECT_TRUE(refuses(561002, "gamma has shape [32], but x1 [8, 64] ends in [64]"));
  redescribe(kRstd, {DType::float32, {8, 64}});
  EXPECT_TRUE(refuses(561002, "rstd has shape [8, 64]"));
  redescribe(kY2, {DType::float16, {8, 64}, {128, 1}});
  EXPECT_TRUE(refuses(561002, "must be contiguous on ascend910b"));
  redescribe(kX1, {DType::float16, {8, 64}}, ACL_FORMAT_NC1HWC0);
  EXPECT_TRUE(refuses(561002, "TransData"));
  redescribe(kX1, {DType::float16, {8, 64}}, ACL_FORMAT_FRACTAL_NZ);
  EXPECT_TRUE(refuses(561002, "aclFormat 29"));
  call_.handles[kX1] = describe(call_.tensor(kX1).data(), call_.tensor(kX1).desc(), INT64_MAX);
  EXPECT_TRUE(refuses(561002, "must end within"));
  call_.handles[kX] = call_.handles[kY2];
  EXPECT_TRUE(refuses(561002, "x overlaps y2"));
  const std::vector<std::int64_t> ones(9, 1);
  call_.handles[kX1] = {
      aclCreateTensor(ones.data(), 9, ACL_FLOAT16, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, nullptr),
      aclDestroyTensor};
  EXPECT_TRUE(refuses(561002, "x1 has rank 9"));
  for (const double epsilon : {-1.0, std::nan(""), 1e-60}) {
    call_.problem.options.epsilon = epsilon;
    EXPECT_TRUE(refuses(561002, "epsilon is"));
  }
}

TEST_F(Aclnn, AViewMustStayInItsBlock) {
  const std::shared_ptr<void> block = device_memory(1024);
  const TensorDesc rows{DType::float16, {8, 64}};
  call_.handles[kX] = describe(block.get(), rows, 1);
  EXPECT_TRUE(
      refuses(561002, "xOut covers bytes 2 to 1026 of its aclrtMalloc block, which has 1024"));
  call_.handles[kX1] = describe(block.get(), {DType::float16, {8, 64}, {-64, 1}}, 447);
  EXPECT_TRUE(refuses(561002, "x1 covers bytes -2 to 1022"));

  call_.handles[kX] = describe(block.get(), rows);
  ASSERT_TRUE(succeeded(call_.prepare()));
  ASSERT_TRUE(succeeded(aclSetTensorAddr(call_.executor, kX, call_.handles[kX].get(),
                                         static_cast<char*>(block.get()) + 64)));
  EXPECT_TRUE(failed(call_.launch(), 561002, "xOut covers bytes 64 to 1088"));
  EXPECT_TRUE(call_.wrote_nothing());
}

TEST_F(Aclnn, Workspace) {
  TwoPhases wide(random_problem(DType::bfloat16, 1, 200000));
  ASSERT_TRUE(succeeded(wide.prepare()));
  const std::uint64_t size = wide.workspace_size;
  ASSERT_GT(size, 0);
  const auto launch = [&](const std::shared_ptr<void>& memory, std::uint64_t stated) {
    return aclnnAddRmsNormCast(memory.get(), stated, wide.executor, stream_);
  };
  EXPECT_TRUE(failed(launch(nullptr, size), 161001, "workspace is null"));
  EXPECT_TRUE(failed(launch(device_memory(size), size - 1), 161002, "the workspace has"));
  EXPECT_TRUE(failed(launch(device_memory(size - 1), size), 161002, "workspace covers"));
  EXPECT_TRUE(wide.wrote_nothing());
  EXPECT_TRUE(succeeded(launch(device_memory(2 * size), 2 * size)));
  EXPECT_TRUE(wide.is_right());
}

TEST_F(Aclnn, AnExecutorOutlivesItsTensorsAndRunsOnce) {
  ASSERT_TRUE(succeeded(call_.prepare()));
  call_.handles.clear();
  EXPECT_TRUE(succeeded(call_.launch(stream_)));
  EXPECT_TRUE(call_.is_right());
  TwoPhases next(call_.problem);
  ASSERT_TRUE(succeeded(next.prepare()));
  EXPECT_TRUE(failed(call_.launch(), 161002, "executor has been spent"));
  EXPECT_TRUE(next.wrote_nothing());
}

TEST_F(Aclnn, StaleStreamsTensorsAndExecutors) {
  ASSERT_TRUE(succeeded(call_.prepare()));
  aclrtDestroyStream(stream_);
  EXPECT_TRUE(failed(call_.launch(stream_), 161002, "stream has been destroyed"));
  aclFinalize();
  EXPECT_TRUE(failed(call_.launch(), 161002, "freed by aclFinalize"));
  aclDestroyTensor(call_.handles[kGamma].get());
  EXPECT_TRUE(refuses(161002, "gamma has been destroyed"));
}

TEST_F(Aclnn, ARepeatableExecutorTakesNewAddresses) {
  for (std::size_t i = kX1; i <= kX; ++i)
    call_.handles[i] = describe(nullptr, call_.tensor(i).desc());
  ASSERT_TRUE(succeeded(call_.prepare()));
  aclOpExecutor* executor = call_.executor;
  ASSERT_TRUE(succeeded(aclSetAclOpExecutorRepeatable(executor)));
  for (int round = 0; round < 4; ++round) {
    const TwoPhases data(random_problem(DType::float16, 8, 64, {}, 1 + round));
    for (std::size_t i = kX1; i <= kX; ++i) {
      const std::array setters{aclSetTensorAddr, AclSetTensorAddr,
                               i < kY1 ? aclSetInputTensorAddr : aclSetOutputTensorAddr,
                               i < kY1 ? AclSetInputTensorAddr : AclSetOutputTensorAddr};
      ASSERT_TRUE(succeeded(setters[round](executor, round >= 2 && i >= kY1 ? i - kY1 : i,
                                           call_.handles[i].get(), data.tensor(i).data())));
    }
    ASSERT_TRUE(succeeded(call_.launch()));
    EXPECT_TRUE(data.is_right());
  }
  call_.handles.clear();
  EXPECT_TRUE(succeeded(aclDestroyAclOpExecutor(executor)));
  EXPECT_TRUE(failed(call_.launch(), 161002, "destroyed"));
}

TEST_F(Aclnn, ATensorPassedTwiceMovesAsOne) {
  call_.handles[kX] = call_.handles[kX2] = describe(nullptr, call_.tensor(kX).desc());
  call_.outputs[kOutX] = call_.tensor(kX2).copy();
  ASSERT_TRUE(succeeded(call_.prepare()));
  ASSERT_TRUE(succeeded(
      aclSetInputTensorAddr(call_.executor, 1, call_.handles[kX].get(), call_.tensor(kX).data())));
  ASSERT_TRUE(succeeded(call_.launch()));
  EXPECT_TRUE(call_.is_right());
}

TEST_F(Aclnn, BadSetterCalls) {
  ASSERT_TRUE(succeeded(call_.prepare()));
  aclOpExecutor* executor = call_.executor;
  aclTensor* x1 = call_.handles[kX1].get();
  EXPECT_TRUE(failed(aclSetAclOpExecutorRepeatable(nullptr), 561103, "executor is null"));
  EXPECT_TRUE(failed(aclSetTensorAddr(nullptr, 0, x1, this), 561103, "executor is null"));
  EXPECT_TRUE(failed(aclSetTensorAddr(executor, 0, nullptr, this), 561103, "tensor is null"));
  EXPECT_TRUE(failed(aclSetTensorAddr(executor, 7, x1, this), 161002, "must be below 7"));
  EXPECT_TRUE(failed(aclSetInputTensorAddr(executor, 3, x1, this), 161002, "must be below 3"));
  EXPECT_TRUE(failed(aclSetOutputTensorAddr(executor, 4, x1, this), 161002, "must be below 4"));
  EXPECT_TRUE(failed(aclSetTensorAddr(executor, 2, x1, this), 161002, "index 2 is gamma, but"));
  ASSERT_TRUE(succeeded(call_.launch()));
  EXPECT_TRUE(call_.is_right());
}

TEST_F(Aclnn, ManyThreadsAtOnce) {
  ASSERT_TRUE(succeeded(call_.prepare()));
  std::atomic<int> launches_of_the_shared_executor = 0;
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      if (call_.launch() == 0) ++launches_of_the_shared_executor;
      TwoPhases own(call_.problem);
      for (int round = 0; round < 300; ++round) {
        const std::shared_ptr<void> memory = device_memory(100);
        own.reset();
        ASSERT_TRUE(succeeded(own.prepare()));
        ASSERT_TRUE(succeeded(own.launch(stream_)));
      }
      EXPECT_TRUE(own.is_right());
    });
  }
  threads.clear();
  EXPECT_EQ(launches_of_the_shared_executor, 1);
}

}  // namespace
}  // namespace normfuse::test
