// Many threads at once, and forks among them. scripts/portability runs these under ThreadSanitizer.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "stress/rounds.h"

namespace normfuse::test {
namespace {

template <class Body>
void on_threads(int count, const Body& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

class Sharing : public CannTest {
 protected:
  Sharing() { set_num_threads(3); }
  ~Sharing() override { set_num_threads(0); }

  static constexpr int kThreads = 8;
};

TEST_F(Sharing, PlansWhoseRunsHaveThreadsOfTheirOwn) {
  for (const char* op : {"AddRmsNormCast", "LayerNormGrad"}) {
    for (const Dims& shape : {Dims{70, 2048}, Dims{1, 150001}}) {
      const Problem problem = random_problem(op, DType::bfloat16, shape);
      const Plan plan = problem.plan();
      ASSERT_GT(plan.tiling().threads, 1);
      const Bits wanted = bits_of(problem.run({.threads = 1}));
      on_threads(kThreads, [&](int) {
        const Tensors outputs = problem.new_outputs();
        for (int round = 0; round < 3; ++round) run_on_device(plan, problem.inputs, outputs);
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted));
      });
    }
  }
}

TEST_F(Sharing, ACompiledGraph) {
  const CompiledGraph graph = compile_scaled_norm();
  on_threads(kThreads, [&](int thread) {
    for (int round = 0; round < 300; ++round)
      ASSERT_TRUE(graph_round(graph, 1 + (thread + round) % 5, round % 50 == 0 ? 40000 : 64));
  });
}

TEST_F(Sharing, TheAclRuntime) {
  on_threads(kThreads, [](int thread) {
    for (int round = 0; round < 1000; ++round) ASSERT_TRUE(aclnn_round(1 + (thread + round) % 24));
  });
}

TEST_F(Sharing, TheMemoryThatIsKept) {
  on_threads(kThreads, [](int thread) {
    for (int round = 0; round < 100; ++round) {
      Tensor large(DType::int32, {(1 + round % 3) << 20});
      large.values<std::int32_t>().back() = thread;
      if (round % 10 == thread) release_memory();
      std::this_thread::yield();
      ASSERT_EQ(large.values<std::int32_t>().back(), thread);
    }
  });
}

Prototype writer_of(const std::string& name, int number) {
  return Prototype(name, "Writes its number.")
      .input(Port("x", "Not read.").dtypes({DType::int32}))
      .output(Port("y", "The number.").dtype_of("x").shape_of("x"))
      .kernel([number](const Signature&, InputData, OutputData outputs, const Context&) {
        *static_cast<std::int32_t*>(outputs[0]) = number;
      });
}

TEST_F(Sharing, TheRegistry) {
  const std::size_t before = operators().size();
  on_threads(kThreads, [&](std::int32_t thread) {
    const std::string name = "Writes_" + std::to_string(before + thread);
    register_operator(writer_of(name, thread));
    const std::vector<Tensor> y = call(name, {{&thread, {DType::int32}}});
    EXPECT_EQ(y[0].values<std::int32_t>()[0], thread);
  });
  EXPECT_EQ(operators().size(), before + kThreads);
}

using Forking = CannTest;

TEST_F(Forking, AChildFindsNoLockTaken) {
  if (NORMFUSE_IS_SANITIZED) GTEST_SKIP() << "the sanitizers' allocators have locks of their own";
  const CompiledGraph graph = compile_scaled_norm();
  const auto work = [&](int round) {
    return aclnn_round(1 + round % 24) && graph_round(graph, 1 + round % 2, 8);
  };
  ASSERT_TRUE(work(0) && graph_round(graph, 64, 8192));
  const auto keep_working = [&](const std::stop_token& stop) {
    for (int round = 0; !stop.stop_requested(); ++round) ASSERT_TRUE(work(round));
  };
  const std::jthread first(keep_working);
  const std::jthread second(keep_working);
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(work(round) && graph_round(graph, 64, 8192) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0) << "in fork " << round;
  }
}

}  // namespace
}  // namespace normfuse::test
