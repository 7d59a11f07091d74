// What is allocated, and what happens when that fails.
#include "support/allocations.h"
#include "support/problem.h"

#if !NORMFUSE_IS_SANITIZED

namespace normfuse::test {
namespace {

TEST(Allocation, AnyFailureIsAnError) {
  const Tensors in = random_problem(DType::bfloat16, 2, 8).inputs;
  const std::function<void()> calls = [&] {
    infer("AddRmsNormCast", {in[0].desc(), in[1].desc(), in[2].desc()});
    add_rms_norm_cast(in[0], in[1], in[2]);
  };
  calls();
  const std::size_t before = allocations;
  calls();
  const std::size_t count = allocations - before;
  ASSERT_GT(count, 3);
  for (std::size_t nth = 1; nth <= count; ++nth) {
    const auto failing = [&] {
      failing_allocation = allocations + nth;
      calls();
    };
    EXPECT_TRUE(refused(failing, ErrorCode::out_of_memory, "out of memory")) << nth;
  }
}

TEST(Allocation, NoneInAPlannedCall) {
  for (const Dims& strides : {Dims{}, Dims{1, 2}}) {
    Problem problem = random_problem(DType::bfloat16, 2, 100000);
    problem.inputs[0] = problem.inputs[0].copy(strides);
    const Tensors& in = problem.inputs;
    const Tensors out = problem.new_outputs();
    for_each_variant([&](const PlanOptions& how) {
      const std::size_t before_planning = allocations;
      const Plan plan = problem.plan({}, how);
      std::vector<std::byte> workspace(plan.workspace_size());
      const std::size_t before_running = allocations;
      plan.run({in[0].data(), in[1].data(), in[2].data()},
               {out[0].data(), out[1].data(), out[2].data(), out[3].data()}, {workspace});
      EXPECT_EQ(allocations, before_running);
      EXPECT_GT(before_running, before_planning) << "the counter is not counting";
    });
  }
}

// With a fused node, a chain, a workspace and a copy.
Graph small_graph(const Tensors& in) {
  Graph graph;
  graph.input("a", in[0].desc()).input("b", in[1].desc()).constant("gamma", in[2]);
  graph.node("sum", "Add", {"a", "b"}).node("norm", "RmsNorm", {"sum", "gamma"});
  graph.node("gated", "Mul", {"norm", "a"}).node("y", "Sub", {"gated", "b"});
  return graph.output("y").output("a");
}

TEST(Allocation, OnlyTheOutputsInAWarmGraph) {
  const Tensors in = random_problem(DType::bfloat16, 2, 1000).inputs;
  const CompiledGraph compiled(small_graph(in));
  std::vector<Tensor> out = compiled.run({in[0], in[1]});
  const std::size_t before = allocations;
  compiled.run_into({in[0], in[1]}, {out[0], out[1]});
  EXPECT_EQ(allocations, before);
  compiled.run({in[0], in[1]});
  EXPECT_EQ(allocations, before + 1) << "for the vector of outputs";
}

TEST(Allocation, AnyFailureInAGraphIsAnError) {
  const Tensors in = random_problem(DType::bfloat16, 2, 8).inputs;
  const auto calls = [&] { CompiledGraph(small_graph(in)).run({in[0], in[1]}); };
  calls();
  const std::size_t before = allocations;
  calls();
  const std::size_t count = allocations - before;
  for (std::size_t nth = 1; nth <= count; ++nth) {
    const auto failing = [&] {
      failing_allocation = allocations + nth;
      calls();
    };
    EXPECT_TRUE(refused(failing, ErrorCode::out_of_memory, "out of memory")) << nth;
  }
}

}  // namespace
}  // namespace normfuse::test

#endif
