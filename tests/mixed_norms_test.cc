// Norms whose tensors differ in dtype, and whose weights differ by row.
#include "support/fail.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using enum DType;

void expect_same_streamed(const Problem& problem, const Tensors& outputs) {
  for (const TilingMode mode : kModes)
    EXPECT_TRUE(same_bits(bits_of(problem.run({mode, true})), bits_of(outputs))) << problem.name();
}

TEST(MixedDTypes, AddendsThatDifferHaveAFloat32Sum) {
  int round = 0;
  for (const std::string op : {"AddRmsNorm", "AddLayerNorm"}) {
    for (const DType first : kFloatTypes) {
      for (const DType second : kFloatTypes) {
        for (const std::optional<DType> y :
             {std::optional<DType>(), {float32}, {float16}, {bfloat16}}) {
          const Dims shape{5, 33 + 29 * (++round % 23)};
          const Rounding rounding =
              op == "AddRmsNorm" || round % 3 != 1 ? kRoundings[round % 3] : Rounding::unfused;
          Problem problem = random_problem(op, kFloatTypes[round / 3 % 3], shape,
                                           {.rounding = rounding, .dtype = y}, round % 2 == 0);
          problem.inputs[0] = random_tensor({first, shape}, 1);
          std::vector<double> update = random_tensor({second, shape}, 2).values();
          // One row takes the slow path.
          update[3] = second == float16 ? HUGE_VAL : 1e30;
          problem.inputs[1] = GuardedTensor({second, shape}).fill(update);
          Tensors outputs = check_everywhere(problem);
          const DType sum = first == second ? first : float32;
          EXPECT_EQ(outputs.back().desc().dtype, sum);
          EXPECT_EQ(outputs[0].desc().dtype, y.value_or(sum));
          expect_same_streamed(problem, outputs);

          Tensors without_x = problem.new_outputs();
          without_x.back() = outputs.back() = GuardedTensor();
          problem.run_into(without_x);
          EXPECT_EQ(without_x[0].bits(), outputs[0].bits());
        }
      }
    }
  }
}

TEST(MixedDTypes, DTypeReplacesTheLastRoundingAlone) {
  for (const std::string op : {"RmsNorm", "LayerNorm", "AddRmsNorm", "AddLayerNorm"}) {
    for_each_arithmetic([&](DType dtype, Rounding rounding) {
      if (op.ends_with("LayerNorm") && rounding != Rounding::unfused) return;
      Problem problem =
          random_problem(op, dtype, {9, 171}, {.rounding = rounding, .gamma_offset = 1});
      const GuardedTensor own = problem.run()[0];
      problem.options.dtype = float32;
      const GuardedTensor wide = check_everywhere(problem)[0];
      EXPECT_NE(wide.values(), own.values());
      for (const DType y : kHalfTypes) {
        problem.options.dtype = y;
        EXPECT_EQ(check_everywhere(problem)[0].bits(),
                  GuardedTensor({y, {9, 171}}).fill(wide.values()).bits());
      }
    });
  }
}

TEST(MixedDTypes, GradientsTakeAnyDyAndWeights) {
  for (const std::string op : {"RmsNormGrad", "LayerNormGrad"}) {
    for (const DType x : kFloatTypes) {
      for (const DType other : kFloatTypes) {
        Problem problem = random_problem(op, x, {19, 171}, {.gamma_offset = 1});
        problem.inputs[0] = random_tensor({other, {19, 171}}, 1);
        problem.inputs[problem.inputs.size() - 2] = random_tensor({other, {171}}, 2);
        check_everywhere(problem);
      }
    }
  }
}

TEST(MixedDTypes, AProductRefusesThem) {
  const TensorDesc x{float32, {2, 8}};
  EXPECT_TRUE(refused(
      [&] {
        Plan("AddRmsNorm", {x, {float16, {2, 8}}, {float32, {8}}}, {}, {},
             {.product = Product::ascend910b})
            .tiling();
      },
      ErrorCode::invalid_dtype, "x2 has dtype float16"));
}

TEST(WeightsByRow, ForwardAndInTheGradients) {
  const std::vector<std::pair<std::string, std::size_t>> places{
      {"RmsNorm", 1},      {"LayerNorm", 1},   {"LayerNorm", 2},     {"AddRmsNorm", 2},
      {"AddLayerNorm", 3}, {"RmsNormGrad", 3}, {"LayerNormGrad", 4}, {"GatedRmsNormGrad", 4}};
  int round = 0;
  for (const auto& [op, input] : places) {
    for (const Dims& weights :
         {Dims{3, 41}, Dims{2, 1, 1, 41}, Dims{2, 1, 3, 41}, Dims{2, 21, 3, 41}, Dims{1, 41}}) {
      const DType dtype = kFloatTypes[++round % 3];
      Problem problem = random_problem(op, dtype, {2, 21, 3, 41}, {.is_axes_given = true});
      problem.inputs[input] = random_tensor({dtype, weights}, 7);
      Tensors outputs = check_everywhere(problem);
      expect_same_streamed(problem, outputs);
      if (!op.ends_with("Grad")) continue;
      EXPECT_EQ(outputs.back().desc().shape, weights);

      Tensors dx_alone = problem.new_outputs();
      std::fill(dx_alone.begin() + 1, dx_alone.end(), GuardedTensor());
      problem.run_into(dx_alone);
      EXPECT_EQ(dx_alone[0].bits(), outputs[0].bits());
    }
  }
}

TEST(WeightsByRow, GradientsHaveTheSameBitsOnAnyThreadsAndAreZeroForNoRows) {
  Problem problem =
      random_problem("LayerNormGrad", bfloat16, {700, 5, 131}, {.is_axes_given = true});
  problem.inputs[4] = random_tensor({bfloat16, {5, 131}}, 7);
  const Tensors alone = problem.run({.threads = 1});
  EXPECT_TRUE(accurate(alone, problem.expected()));
  set_num_threads(3);
  EXPECT_TRUE(same_bits(bits_of(problem.run()), bits_of(alone)));
  set_num_threads(0);

  const GuardedTensor x({float16, {0, 5, 8}});
  const Tensor dgamma = rms_norm_grad(x, x, GuardedTensor({float32, {0, 5, 1}}),
                                      random_tensor({float16, {5, 8}}, 1), {}, {.axes = 1})
                            .dgamma;
  EXPECT_THAT(dgamma.values<float>(), testing::AllOf(testing::SizeIs(40), testing::Each(0)));
}

}  // namespace
}  // namespace normfuse::test
