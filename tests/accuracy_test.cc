// Against the float64 reference.
#include <cmath>
#include <limits>

#include "reference/numbers.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

TEST(Accuracy, EveryWidthUpTo130) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    for (int cols = 1; cols <= 130; ++cols) {
      check_everywhere(random_problem(dtype, 3, cols, {.rounding = rounding}));
    }
  });
}

TEST(Accuracy, WidthsAroundChunksAndGroups) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    for (const int cols : {320, 511, 512, 513, 769, 1024, 2049, 4099, 8193, 16385}) {
      check_everywhere(random_problem(dtype, cols < 2000 ? 11 : 3, cols, {.rounding = rounding}));
    }
    for (const int rows : {31, 32, 33, 71}) {
      check_everywhere(random_problem(dtype, rows, 64, {.rounding = rounding}));
    }
  });
}

TEST(Accuracy, Float32GammaAndGammaOffset) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    for (const DType gamma_dtype : {dtype, DType::float32}) {
      for (const double offset : {0.0, 1.0, -0.3}) {
        Problem problem = random_problem(dtype, 5, 613, {1e-5, rounding, offset});
        problem.inputs[2] = random_tensor({gamma_dtype, {613}}, 5);
        check_everywhere(problem);
      }
    }
  });
}

TEST(Accuracy, SeveralNormalisedAxes) {
  const Problem problem{{random_tensor({DType::float16, {2, 3, 4, 8}}, 1),
                         random_tensor({DType::float16, {2, 3, 4, 8}}, 2),
                         random_tensor({DType::float16, {4, 8}}, 3)}};
  EXPECT_EQ(check_everywhere(problem)[kOutRstd].desc().shape, (Dims{2, 3, 1, 1}));
}

// A constant row makes every rounding error of a sum point the same way.
TEST(Accuracy, LongConstantRows) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    check_everywhere(problem_of(dtype, {1, 16384}, {1.101}, {0.0137}, {1}, {.rounding = rounding}));
  });
  for (const DType dtype : kHalfTypes) {
    check_everywhere(problem_of(dtype, {1, 1 << (is_long_run() ? 20 : 18)}, {1.101}, {0.0137}, {1},
                                {.rounding = Rounding::once}));
  }
}

TEST(Accuracy, EveryMagnitude) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const bool is_half = dtype == DType::float16;
    for (int power = is_half ? -26 : -135; power <= (is_half ? 16 : 127);
         power += is_half ? 3 : 7) {
      SCOPED_TRACE(power);
      for (const double epsilon : {0.0, 1e-40, 1e-6, 3e38}) {
        check_everywhere(random_problem(dtype, 2, 70, {epsilon, rounding}, std::ldexp(1, power)));
      }
    }
  });
}

TEST(Accuracy, AnyBitPatternInGamma) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    Problem problem = problem_of(dtype, {1, 65536}, {1, -1}, {0}, {1}, {0, rounding});
    std::vector<std::uint32_t> patterns(65536);
    for (std::uint32_t i = 0; i < patterns.size(); ++i) patterns[i] = i;
    problem.inputs[2].fill_bits(patterns);
    check_everywhere(problem);

    // NaNs whose payload would carry into the sign, or leave the upper half looking like Inf.
    problem = problem_of(dtype, {1, 37}, {1}, {0}, {1}, {0, rounding});
    problem.inputs[2] = GuardedTensor({DType::float32, {37}})
                            .fill_bits({0x7FFFFFFF, 0xFFFFFFFF, 0x7F800001, 0x7F7FFFFF, 1});
    check_everywhere(problem);
  });
}

TEST(Accuracy, SpecialRowsAmongOrdinaryOnes) {
  constexpr double kInf = std::numeric_limits<double>::infinity();
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    for (const std::size_t cols : {5, 64, 1100}) {
      Problem problem = random_problem(dtype, 12, std::int64_t(cols), {0, rounding, 1});
      std::vector<double> x1 = problem.inputs[0].values();
      std::vector<double> x2 = problem.inputs[1].values();
      x1[1 * cols] = kInf;
      x2[4 * cols - 1] = -kInf;
      x1[4 * cols + 2] = std::nan("");
      x1[6 * cols + 3] = kInf;
      x2[6 * cols + 3] = -kInf;
      x1[7 * cols] = kInf;
      x2[7 * cols + 1] = std::nan("");
      for (std::size_t i = 9 * cols; i < 10 * cols; ++i) x1[i] = -x2[i];
      x1[11 * cols] = x2[11 * cols] = dtype == DType::float16 ? 65504 : 3e38;
      problem.inputs[0].fill(x1);
      problem.inputs[1].fill(x2);
      check_everywhere(problem);
    }
  });
}

TEST(Accuracy, NearlyAlwaysCorrectlyRounded) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Problem problem = random_problem(dtype, 256, 4096, {.rounding = rounding});
    const reference::Expected expected = problem.expected()[kOutY2];
    for (const std::string_view target : is_on_cpu()
                                             ? std::vector{targets().front(), targets().back()}
                                             : std::vector{std::string_view()}) {
      const reference::Comparison found =
          reference::compare(problem.run({.target = target})[kOutY2], expected);
      EXPECT_EQ(found.beyond_tolerance, 0);
      EXPECT_LE(found.unequal, found.elements / 1000) << target;
    }
  });
}

struct ModelShape {
  std::int64_t rows;
  std::int64_t hidden;
};

class ModelShapes : public testing::TestWithParam<ModelShape> {};

TEST_P(ModelShapes, SmallAndLargeValues) {
  const auto [rows, hidden] = GetParam();
  auto turn = static_cast<std::size_t>(rows + hidden / 256 + hidden / 1024);
  for (const DType dtype : kHalfTypes) {
    for (const double scale : {0.01, 3000.0}) {
      const Rounding rounding = kRoundings[turn++ % kRoundings.size()];
      // The quick run has one of the four, and another for the next shape.
      if (!is_long_run() && turn % 4 != 0) continue;
      const Problem problem = random_problem(dtype, rows, hidden, {.rounding = rounding}, scale);
      EXPECT_TRUE(accurate(problem.run(), problem.expected())) << problem.name();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Accuracy, ModelShapes,
                         testing::ValuesIn(std::vector<ModelShape>{{1, 768},
                                                                   {4096, 768},
                                                                   {77, 1024},
                                                                   {1024, 2048},
                                                                   {7, 3584},
                                                                   {1, 4096},
                                                                   {512, 4096},
                                                                   {16, 5120},
                                                                   {1, 7168},
                                                                   {256, 7168},
                                                                   {2, 8192},
                                                                   {33, 12288},
                                                                   {1, 16384},
                                                                   {128, 16384}}),
                         [](const auto& test) {
                           return std::to_string(test.param.rows) + "x" +
                                  std::to_string(test.param.hidden);
                         });

}  // namespace
}  // namespace normfuse::test
