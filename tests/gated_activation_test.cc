#include <cmath>

#include "support/fail.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

Problem gating(const std::vector<double>& gate, const std::vector<double>& up,
               Activation activation = Activation::silu, bool is_gradient = false) {
  const TensorDesc desc{float32, {std::ssize(gate)}};
  Problem problem{{GuardedTensor(desc).fill(gate), GuardedTensor(desc).fill(up)},
                  {.activation = activation},
                  is_gradient ? "GatedActivationGrad" : "GatedActivation"};
  if (is_gradient) problem.inputs.insert(problem.inputs.begin(), GuardedTensor(desc).fill({1}));
  return problem;
}

TEST(GatedActivation, KnownValues) {
  EXPECT_THAT(check_everywhere(gating({-60, -10000, 10000}, {1}))[0].values(),
              ElementsAre(DoubleNear(-5.253906e-25, 1e-30), 0, 10000));
  EXPECT_THAT(check_everywhere(gating({-3, 1}, {1000, 2}, Activation::gelu_tanh))[0].values(),
              Pointwise(DoubleNear(1e-4), {-3.637392, 1.682384}));
  EXPECT_THAT(check_everywhere(gating({-3, 1}, {1000, 2}, Activation::gelu))[0].values(),
              Pointwise(DoubleNear(1e-3), {-4.049694, 1.682689}));
  const Tensors gradients =
      check_everywhere(gating({-1000, 100, 1}, {1, 1, 2}, Activation::silu, true));
  EXPECT_THAT(gradients[0].values(), ElementsAre(0, 1, DoubleNear(1.855341, 1e-6)));
  EXPECT_THAT(gradients[1].values(), ElementsAre(0, 100, DoubleNear(0.731059, 1e-6)));
}

TEST(GatedActivation, TheGradientHoldsItsBoundsEverywhere) {
  std::vector<double> gates{HUGE_VAL, -HUGE_VAL, NAN};
  for (int i = -10000; i <= 10000; ++i) gates.push_back(i / 100.0);
  for (int i = -126; i <= 127; ++i) gates.insert(gates.end(), {std::exp2(i), -std::exp2(i)});
  for (const Activation activation : kActivations)
    check_everywhere(gating(gates, {1}, activation, true));
}

TEST(GatedActivation, EveryActivationRoundingAndKindOfStore) {
  std::int64_t cols = 1;
  const auto check = [&](const std::string& op, DType dtype, const reference::Settings& options) {
    cols = cols * 37 % 1091;
    const Problem problem = random_problem(op, dtype, {2, 3, cols}, options, true, 3);
    const Bits bits = bits_of(check_everywhere(problem));
    for (const TilingMode mode : kModes)
      EXPECT_TRUE(same_bits(bits_of(problem.run({mode, true})), bits));
  };
  for (const DType dtype : kFloatTypes) {
    for (const Activation activation : kActivations) {
      check("GatedActivation", dtype, {.activation = activation});
      check("GatedActivation", dtype, {.rounding = Rounding::once, .activation = activation});
      check("GatedActivationGrad", dtype, {.activation = activation});
    }
  }
}

TEST(GatedActivation, NearlyAllElementsAreTheRoundedExactOnes) {
  for (const DType dtype : kHalfTypes) {
    for (const Rounding rounding : {Rounding::unfused, Rounding::once}) {
      const Problem problem =
          random_problem("GatedActivation", dtype, {256, 512}, {.rounding = rounding});
      const reference::Comparison found =
          reference::compare(problem.run()[0], problem.expected()[0]);
      EXPECT_LT(found.unequal, found.elements / 1000);
    }
  }
}

TEST(GatedActivation, APackedProjectionIsTwoViews) {
  const GuardedTensor packed = random_tensor({float16, {2, 6840}}, 1);
  const TensorDesc half{float16, {2, 3420}, {6840, 1}};
  const ConstTensorView gate{packed.data(), half};
  const ConstTensorView up{static_cast<const Float16*>(packed.data()) + 3420, half};
  const reference::Settings options{.rounding = Rounding::once, .activation = Activation::gelu};
  const Tensor y = gated_activation(gate, up, {options.activation, options.rounding});
  EXPECT_EQ(reference::compare(y, reference::evaluate("GatedActivation", {gate, up}, options)[0])
                .beyond_tolerance,
            0);
  EXPECT_EQ(Plan("GatedActivation", {half, half}).workspace_size(), 0);
  check_everywhere({{random_tensor({bfloat16, {7, 5, 600}, {1, 7, 35}}, 1),
                     random_tensor({bfloat16, {7, 5, 600}, {0, -600, 1}}, 2)},
                    {},
                    "GatedActivation"});
}

TEST(GatedActivation, AnyOutputMayReplaceAnyInput) {
  for (const std::string op : {"GatedActivation", "GatedActivationGrad"}) {
    const auto make = [&] { return random_problem(op, bfloat16, {7, 601}); };
    const Bits wanted = bits_of(make().run());
    for (std::size_t first = 0; first < make().inputs.size(); ++first) {
      const Problem problem = make();
      Tensors outputs;
      for (std::size_t i = 0; i < wanted.size(); ++i)
        outputs.push_back(problem.inputs[(first + i) % problem.inputs.size()]);
      problem.run_into(outputs);
      EXPECT_TRUE(same_bits(bits_of(outputs), wanted));
    }
  }
}

TEST(GatedActivation, ShortRowsAreJoinedAndEmptyOnesAreNoError) {
  const TensorDesc narrow{float16, {100, 400, 3}};
  EXPECT_EQ(Plan("GatedActivation", {narrow, narrow}).tiling().cols, 1200);
  const GuardedTensor empty({float16, {3, 0}});
  EXPECT_EQ(gated_activation(empty, empty).shape(), (Dims{3, 0}));
}

}  // namespace
}  // namespace normfuse::test
