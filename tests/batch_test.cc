// One plan for any batch.
#include "support/allocations.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using Choose = std::function<Problem(std::int64_t batch)>;

// A tensor has the batch if its first length differs between two problems.
std::vector<TensorDesc> open_descs(const Tensors& large, const Tensors& small) {
  std::vector<TensorDesc> descs = descs_on_device(large);
  for (std::size_t i = 0; i < descs.size(); ++i) {
    if (descs[i].shape != small[i].desc().shape) descs[i].shape[0] = kUnknownLength;
  }
  return descs;
}

// The tensors end at guard pages, so a run that takes more than its batch faults.
void expect_bits_of_own_plans(const Choose& problem_for, std::int64_t most,
                              const std::vector<std::int64_t>& batches, PlanOptions how = {}) {
  const Problem small = problem_for(1);
  how.max_batch = most;
  const Plan plan(small.op, open_descs(problem_for(2).inputs, small.inputs), {}, small.attributes(),
                  how);
  const GuardedTensor workspace({DType::int64, {std::int64_t(plan.workspace_size() + 7) / 8}});
  const Context context{{static_cast<std::byte*>(workspace.data()), plan.workspace_size()}};
  for (const std::int64_t batch : batches) {
    const Problem problem = problem_for(batch);
    const Tensors outputs = problem.new_outputs();
    std::vector<const void*> from;
    std::vector<void*> to;
    for (const GuardedTensor& input : problem.inputs) from.push_back(input.data());
    for (const GuardedTensor& output : outputs) to.push_back(output.data());
    const std::size_t before = allocations;
    plan.run_batch(batch, from, to, context);
    EXPECT_EQ(allocations, before);
    EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(problem.run()))) << problem.name();
  }
}

TEST(Batch, EveryRowOperatorHasTheBitsOfAPlanOfItsOwn) {
  for (const std::string_view op : operators()) {
    const bool is_on_rows = op.find("Norm") != op.npos || op.find("Gated") != op.npos ||
                            op.starts_with("Rope") || op == "Quantize";
    if (!is_on_rows || op == "LayerNormWithStride" || op.find('_') != op.npos) continue;
    const auto problem_for = [&](std::int64_t batch) {
      return random_problem(std::string(op), DType::bfloat16, {batch, 3, 42});
    };
    expect_bits_of_own_plans(problem_for, 200, {0, 1, 3, 11, 33, 129, 200});
  }
}

TEST(Batch, InEveryModeAndWithWideRows) {
  for (const char* op : {"AddRmsNormCast", "LayerNormGrad"}) {
    for (const TilingMode mode : kModes) {
      expect_bits_of_own_plans(
          [&](std::int64_t batch) {
            return random_problem(op, DType::float16, {batch, 1100});
          },
          40, {3, 21, 39}, {.mode = mode, .streaming = true});
    }
    expect_bits_of_own_plans(
        [&](std::int64_t batch) {
          return random_problem(op, DType::bfloat16, {batch, 300001});
        },
        4, {3});
  }
}

TEST(Batch, WithWeightsByHeadOrBySample) {
  for (const bool by_sample : {false, true}) {
    const auto problem_for = [&](std::int64_t batch) {
      Problem problem = random_problem("RmsNormGrad", DType::float32, {batch, 5, 24});
      problem.options.is_axes_given = true;
      problem.inputs[3] =
          random_tensor({DType::float32, by_sample ? Dims{batch, 1, 24} : Dims{5, 24}}, 1);
      return problem;
    };
    expect_bits_of_own_plans(problem_for, 70, {0, 3, 7, 35, 69});
  }
}

TEST(Batch, WithViewsAndBroadcasts) {
  for (const Dims& strides : {Dims{-50, 1}, Dims{1, 100}, Dims{0, 2}}) {
    for (const std::string op : {"RmsNorm", "GatedActivation", "Mul"}) {
      const auto problem_for = [&](std::int64_t batch) {
        const Dims other = op == "GatedActivation" ? Dims{batch, 40} : Dims{40};
        return Problem{{random_tensor({DType::float16, {batch, 40}, strides}, 1),
                        random_tensor({DType::float16, other}, 2)},
                       {},
                       op};
      };
      expect_bits_of_own_plans(problem_for, 100, {5, 77});
    }
  }
}

TEST(Batch, WhoseAxisIsNotTheOutputsOutermost) {
  const TensorDesc x{DType::float32, {kUnknownLength, 2, 4}};
  const TensorDesc y{DType::float32, x.shape, {4, 16, 1}};
  const Plan plan("RmsNorm", {x}, {y, {}}, {{"epsilon", 0}}, {.max_batch = 4});
  const GuardedTensor from = GuardedTensor({x.dtype, {3, 2, 4}}).fill({2});
  const GuardedTensor to({y.dtype, {3, 2, 4}, y.strides});
  plan.run_batch(3, {from.data()}, {to.data(), nullptr});
  EXPECT_THAT(to.values(), testing::Each(1));
  EXPECT_TRUE(to.gaps_untouched());
}

TEST(Batch, OfImages) {
  const Plan plan("TransData", {{DType::float32, {kUnknownLength, 2, 1, 2}, {}, Format::nchw}}, {},
                  {{"format", "NHWC"}}, {.max_batch = 8});
  const GuardedTensor from = GuardedTensor({DType::float32, {3, 4}}).fill({1, 2, 3, 4});
  const GuardedTensor to(from.desc());
  plan.run_batch(3, {from.data()}, {to.data()});
  EXPECT_EQ(to.values(), (std::vector<double>{1, 3, 2, 4, 1, 3, 2, 4, 1, 3, 2, 4}));
}

TEST(Batch, OverlapIsJudgedByTheBatchThatRuns) {
  const Plan plan("Cast", {{DType::float32, {kUnknownLength, 2}}}, {}, {{"dtype", "float32"}},
                  {.max_batch = 8});
  EXPECT_EQ(plan.outputs()[0].shape, (Dims{kUnknownLength, 2}));
  std::vector<float> memory{1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0, 0, 0};
  plan.run_batch(3, {memory.data()}, {&memory[6]});
  EXPECT_EQ(memory, (std::vector<float>{1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6, 0, 0}));
  EXPECT_TRUE(refused([&] { plan.run_batch(4, {memory.data()}, {&memory[6]}); }, ErrorCode::overlap,
                      "y overlaps x"));
}

TEST(Batch, Refusals) {
  const auto plan_for = [](const Dims& shape, std::int64_t most) {
    return Plan("RmsNorm", {{DType::float32, shape}}, {}, {}, {.max_batch = most});
  };
  using enum ErrorCode;
  EXPECT_TRUE(refused([&] { plan_for({4, 8}, 4); }, invalid_shape, "no input has -1"));
  EXPECT_TRUE(refused([&] { plan_for({-1, -1}, 4); }, invalid_shape, "only its first length"));
  EXPECT_TRUE(refused([&] { plan_for({-1}, 4); }, invalid_shape, "batch"));
  EXPECT_TRUE(refused([&] { plan_for({-1, 8}, -4); }, invalid_argument, "max_batch is -4"));
  const Plan open = plan_for({-1, 8}, 4);
  EXPECT_TRUE(refused([&] { open.run_batch(5, {}, {}); }, invalid_shape, "must be 0 to 4"));
  EXPECT_TRUE(refused([&] { open.run({}, {}); }, missing_argument, "with a batch"));
  EXPECT_TRUE(refused(
      [&] {
        plan_for({4, 8}, 0).run_batch(4, {}, {});
      },
      invalid_argument, "no max_batch"));
}

}  // namespace
}  // namespace normfuse::test
