#include <cmath>
#include <numbers>

#include "support/fail.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

const std::vector<GateOrder> kOrders{GateOrder::after, GateOrder::before};

Problem gated(const Dims& shape, const std::vector<double>& x, const std::vector<double>& gate,
              const reference::Settings& options, DType dtype = DType::float32) {
  return {{GuardedTensor({dtype, shape}).fill(x), GuardedTensor({dtype, shape}).fill(gate),
           GuardedTensor()},
          options,
          "GatedRmsNorm"};
}

// A row of ones with an epsilon of 0 is its own norm, which leaves the activation.
Problem activation_of(const std::vector<double>& gates, Activation activation) {
  return gated({std::ssize(gates)}, {1}, gates, {.epsilon = 0, .activation = activation});
}

std::vector<double> y_of(const Problem& problem) { return check_everywhere(problem)[0].values(); }

TEST(GatedRmsNorm, KnownValues) {
  const auto expect = [](const Problem& problem, const std::vector<double>& y) {
    EXPECT_THAT(y_of(problem), Pointwise(DoubleNear(2e-6), y));
  };
  expect(gated({2}, {3, 4}, {0, 2}, {.activation = Activation::sigmoid}), {0.424264, 0.996508});
  expect(gated({2}, {3, 4}, {0, 2}, {}), {0, 1.993016});
  expect(gated({2}, {3, 4}, {0, 2}, {.order = GateOrder::before}), {0, std::numbers::sqrt2});
  expect(gated({2, 2}, {1, 2, 30, 40}, {1}, {.order = GateOrder::before}),
         {0.632455, 1.264911, 0.848528, 1.131371});
  expect(activation_of({-3, 1}, Activation::gelu_tanh), {-0.003637392, 0.841192});
  expect(activation_of({-3, 1}, Activation::gelu), {-0.004049694, 0.8413447});
}

TEST(GatedRmsNorm, TheActivationsTails) {
  EXPECT_NEAR(y_of(activation_of({-60}, Activation::silu))[0], -5.253906e-25, 1e-30);
  for (const Activation activation : kActivations) {
    const std::vector<double> y =
        y_of(activation_of({-HUGE_VAL, -3e38, -10000, 10000, HUGE_VAL, NAN}, activation));
    const bool is_bounded = activation == Activation::sigmoid;
    EXPECT_THAT(y, testing::ElementsAre(0, 0, 0, is_bounded ? 1 : 10000, is_bounded ? 1 : HUGE_VAL,
                                        testing::IsNan()));
  }
}

TEST(GatedRmsNorm, TheActivationsHoldTheirBoundsEverywhere) {
  std::vector<double> gates;
  for (int i = -50000; i <= 50000; ++i) gates.push_back(i / 500.0);
  for (int i = -1260; i <= 1270; ++i)
    gates.insert(gates.end(), {std::exp2(i / 10.0), -std::exp2(i / 10.0)});
  for (const Activation activation : kActivations) {
    const Problem problem = activation_of(gates, activation);
    const std::vector<double> held = problem.inputs[1].values();
    const std::vector<double> wanted = problem.expected()[0].values;
    const bool is_relative = activation == Activation::silu || activation == Activation::sigmoid;
    for_each_target([&](const PlanOptions& how) {
      const std::vector<double> y = problem.run(how)[0].values();
      for (std::size_t i = 0; i < y.size(); ++i) {
        const double bound = 0x1p-20 * std::abs(is_relative ? wanted[i] : held[i]);
        ASSERT_NEAR(y[i], wanted[i],
                    std::abs(wanted[i]) < 0x1p-100 ? std::max(bound, 0x1p-100) : bound)
            << name_of(activation) << " of " << held[i];
      }
    });
  }
}

TEST(GatedRmsNorm, EveryOrderActivationAndRounding) {
  std::int64_t cols = 1;
  for (const DType dtype : kFloatTypes) {
    for (const GateOrder order : kOrders) {
      for (const Activation activation : kActivations) {
        for (const Rounding rounding : kRoundings) {
          cols = cols * 37 % 1091;
          check_everywhere(random_problem(
              "GatedRmsNorm", dtype, {3, cols},
              {.rounding = rounding, .order = order, .activation = activation}, cols % 4 != 0, 3));
        }
      }
    }
  }
}

TEST(GatedRmsNorm, EveryMixOfDTypesInAndBeyondTheCache) {
  for (const DType x : kFloatTypes) {
    for (const DType gate : kFloatTypes) {
      for (const DType y : kFloatTypes) {
        for (const GateOrder order : kOrders) {
          const Problem problem{
              {random_tensor({x, {9, 171}}, 1), random_tensor({gate, {9, 171}}, 2, 3),
               random_tensor({y == x ? x : DType::float32, {171}}, 3)},
              {.order = order, .dtype = y},
              "GatedRmsNorm"};
          const Tensors outputs = check_everywhere(problem);
          EXPECT_EQ(outputs[0].desc().dtype, y);
          for (const TilingMode mode : kModes)
            EXPECT_TRUE(same_bits(bits_of(problem.run({mode, true})), bits_of(outputs)));
        }
      }
    }
  }
}

TEST(GatedRmsNorm, NearlyAllElementsAreTheRoundedExactOnes) {
  for (const GateOrder order : kOrders) {
    for_each_arithmetic([&](DType dtype, Rounding rounding) {
      const Problem problem =
          random_problem("GatedRmsNorm", dtype, {256, 512}, {.rounding = rounding, .order = order});
      const reference::Comparison found =
          reference::compare(problem.run()[0], problem.expected()[0]);
      EXPECT_LT(found.unequal, found.elements / 1000);
    });
  }
}

TEST(GatedRmsNorm, AGateOfOneLeavesTheBitsOfRmsNorm) {
  for (const GateOrder order : kOrders) {
    for_each_arithmetic([&](DType dtype, Rounding rounding) {
      const Problem plain = random_problem("RmsNorm", dtype, {5, 777}, {.rounding = rounding});
      const Problem open{
          {plain.inputs[0], GuardedTensor({dtype, {5, 777}}).fill({100}), plain.inputs[1]},
          {.rounding = rounding, .order = order, .activation = Activation::sigmoid},
          "GatedRmsNorm"};
      EXPECT_TRUE(same_bits(bits_of(open.run()), bits_of(plain.run())));
    });
  }
}

TEST(GatedRmsNorm, SpecialRows) {
  for (const DType dtype : kFloatTypes) {
    const double huge = dtype == DType::float16 ? 6e4 : 1e30;
    for (const GateOrder order : kOrders) {
      check_everywhere(gated(
          {6, 3}, {1, HUGE_VAL, -2, 1, NAN, 2, huge, -huge, 1, 1e-30, 2e-30, 0, 0, 0, 0, 1, 2, 3},
          {1, 2, 3, 1, 2, 3, 1, 2, -3, 1, 2, 3, 1, 2, 3, NAN, HUGE_VAL, 1},
          {.epsilon = 0, .order = order}, dtype));
    }
  }
}

TEST(GatedRmsNorm, WeightsThatDifferByRow) {
  for (const Dims& weights :
       {Dims{40}, Dims{3, 40}, Dims{2, 1, 1, 40}, Dims{2, 5, 3, 40}, Dims{1, 40}}) {
    for (const GateOrder order : kOrders) {
      Problem problem = random_problem("GatedRmsNorm", DType::bfloat16, {2, 5, 3, 40},
                                       {.is_axes_given = true, .order = order});
      problem.inputs[2] = random_tensor({DType::bfloat16, weights}, 7);
      EXPECT_EQ(check_everywhere(problem)[1].desc().shape, (Dims{2, 5, 3, 1}));
    }
  }
}

TEST(GatedRmsNorm, ShapesOfWeights) {
  const auto rstd_shape = [](const Dims& x, const Dims& gamma, const Attributes& attributes) {
    const TensorDesc desc{DType::float16, x};
    return infer("GatedRmsNorm", {desc, desc, {DType::float16, gamma}}, attributes)[1].shape;
  };
  EXPECT_EQ(rstd_shape({2, 3, 8}, {3, 8}, {}), (Dims{2, 1, 1}));
  EXPECT_EQ(rstd_shape({2, -1, 8}, {3, 8}, {{"axes", 1}}), (Dims{2, 3, 1}));
  EXPECT_EQ(rstd_shape({2, -1, 8}, {1, 8}, {{"axes", 1}}), (Dims{2, -1, 1}));
  const auto expect_refusal = [&](const Dims& gamma, const Attributes& attributes) {
    EXPECT_TRUE(refused(
        [&] {
          rstd_shape({2, 3, 8}, gamma, attributes);
        },
        ErrorCode::invalid_shape, "GatedRmsNorm: gamma has shape"));
  };
  expect_refusal({2, 8}, {{"axes", 1}});
  expect_refusal({3, 1}, {{"axes", 1}});
  expect_refusal({1, 8}, {});
  expect_refusal({8}, {{"axes", 2}});
  expect_refusal({1, 2, 3, 8}, {{"axes", 1}});
}

TEST(GatedRmsNorm, InPlaceAndOnViews) {
  for (const GateOrder order : kOrders) {
    for (const std::size_t overwritten : {0, 1}) {
      const auto make = [&] {
        return random_problem("GatedRmsNorm", DType::float16, {7, 600}, {.order = order});
      };
      const Bits wanted = bits_of(make().run());
      for (const TilingMode mode : kModes) {
        const Problem problem = make();
        const Tensors outputs{problem.inputs[overwritten], problem.new_outputs()[1]};
        problem.run_into(outputs, {.mode = mode});
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted));
      }
    }
    check_everywhere({{random_tensor({DType::float16, {7, 600}, {1300, 1}}, 1),
                       random_tensor({DType::float32, {7, 600}, {1, 7}}, 2),
                       random_tensor({DType::float16, {600}, {-2}}, 3)},
                      {.order = order},
                      "GatedRmsNorm"});
  }
}

TEST(GatedRmsNormGrad, GroupsKeepTheirGradientsApart) {
  Problem problem = random_problem("GatedRmsNormGrad", DType::float32, {2, 2},
                                   {.order = GateOrder::before}, false);
  problem.inputs[0].fill({1, 0, 0, 0});
  problem.inputs[1].fill({1, 2, 30, 40});
  problem.inputs[2].fill({1});
  set_statistics(problem);
  EXPECT_THAT(check_everywhere(problem)[0].values(),
              Pointwise(DoubleNear(2e-6), {0.505964, -0.252982, 0.0, 0.0}));
}

TEST(GatedRmsNormGrad, EveryOrderActivationAndMixOfDTypes) {
  std::int64_t cols = 1;
  for (const DType dtype : kFloatTypes) {
    for (const GateOrder order : kOrders) {
      for (const Activation activation : kActivations) {
        cols = cols * 37 % 1091;
        Problem problem =
            random_problem("GatedRmsNormGrad", dtype, {19, cols},
                           {.order = order, .activation = activation}, cols % 4 != 0, 3);
        check_everywhere(problem);
        problem.inputs[0] = random_tensor({kFloatTypes[cols % 3], {19, cols}}, 1);
        problem.inputs[2] = random_tensor({kFloatTypes[cols / 3 % 3], {19, cols}}, 2, 3);
        set_statistics(problem);
        EXPECT_TRUE(same_bits(bits_of(check_everywhere(problem)),
                              bits_of(problem.run({.streaming = true}))));
      }
    }
  }
}

TEST(GatedRmsNorm, TheFunctionPassesEveryOption) {
  const Problem problem = random_problem(
      "GatedRmsNorm", DType::bfloat16, {2, 3, 50},
      {0.5, Rounding::llama, 0, 2, true, GateOrder::before, Activation::gelu, DType::float32},
      false);
  const auto [y, rstd] = gated_rms_norm(
      problem.inputs[0], problem.inputs[1], {},
      {0.5, GateOrder::before, Activation::gelu, Rounding::llama, 2, DType::float32});
  EXPECT_EQ(reference::compare(y, problem.expected()[0]).beyond_tolerance, 0);
  EXPECT_EQ(y.dtype(), DType::float32);
  EXPECT_EQ(rstd.shape(), (Dims{2, 1, 1}));
}

}  // namespace
}  // namespace normfuse::test
