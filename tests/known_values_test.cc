// Inputs that have broken other norm kernels, with results worked out without the reference.
#include <cmath>
#include <limits>

#include "support/problem.h"

namespace normfuse::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

constexpr double kInf = std::numeric_limits<double>::infinity();

std::vector<double> y_of(const Problem& problem) {
  return check_everywhere(problem)[kOutY2].values();
}

TEST(KnownValues, WideRows) {
  for (const int cols : {16384, 65537}) {
    const Tensors out = check_everywhere(problem_of(DType::float16, {1, cols}, {1}, {1}, {1}));
    EXPECT_THAT(out[kOutX].values(), Each(2));
    EXPECT_THAT(out[kOutY1].values(), Each(1));
    EXPECT_THAT(out[kOutY2].values(), Each(1));
  }
}

TEST(KnownValues, SumsThatOverflowNarrowTypes) {
  EXPECT_THAT(y_of(problem_of(DType::float16, {1, 8}, {300}, {0}, {1})), Each(1));
  EXPECT_THAT(y_of(problem_of(DType::float16, {1, 8}, {65504}, {0}, {1})), Each(1));
  EXPECT_THAT(y_of(problem_of(DType::float16, {1, 4096}, {8}, {0}, {1})), Each(1));
  EXPECT_THAT(y_of(problem_of(DType::bfloat16, {1, 4}, {1e30, -1e30}, {0}, {1})),
              ElementsAre(1, -1, 1, -1));
}

TEST(KnownValues, YIsRightWhereRstdOverflows) {
  const Tensors out =
      check_everywhere(problem_of(DType::bfloat16, {1, 4}, {0x1p-133}, {0}, {1}, {.epsilon = 0}));
  EXPECT_THAT(out[kOutY2].values(), Each(1));
  EXPECT_THAT(out[kOutRstd].values(), ElementsAre(kInf));
}

TEST(KnownValues, RoundingBeforeGamma) {
  for (const Rounding rounding : kRoundings) {
    EXPECT_EQ(
        y_of(problem_of(DType::bfloat16, {4}, {1, 2, 3, 4}, {0}, {1.375}, {1e-6, rounding}))[2],
        rounding == Rounding::llama ? 1.5 : 1.5078125);
  }
}

TEST(KnownValues, RoundingOfTheSum) {
  Problem problem = problem_of(DType::bfloat16, {4}, {1, 2, 3, 4}, {3.0 / 256}, {1});
  for (const Rounding rounding : {Rounding::unfused, Rounding::once}) {
    problem.options.rounding = rounding;
    const Tensors out = check_everywhere(problem);
    EXPECT_THAT(out[kOutX].values(), ElementsAre(1.015625, 2.015625, 3.015625, 4));
    EXPECT_EQ(out[kOutY2].values()[0], rounding == Rounding::once ? 0.3671875 : 0.369140625);
    EXPECT_EQ(out[kOutY1].values() == out[kOutY2].values(), rounding == Rounding::unfused);
  }
}

TEST(KnownValues, Bfloat16IsNotTruncated) {
  EXPECT_THAT(
      check_everywhere(problem_of(DType::bfloat16, {40}, {1}, {3.0 / 512}, {1}))[kOutX].values(),
      Each(1.0078125));
}

TEST(KnownValues, Float32Gamma) {
  Problem problem = problem_of(DType::bfloat16, {2, 8}, {1}, {0}, {1});
  problem.inputs[2] = GuardedTensor({DType::float32, {8}}).fill({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_THAT(y_of(problem), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(KnownValues, GammaOffset) {
  EXPECT_THAT(y_of(problem_of(DType::bfloat16, {2}, {3}, {1}, {0, 0.5}, {.gamma_offset = 1})),
              ElementsAre(1, 1.5));
}

TEST(KnownValues, EpsilonIsUsed) {
  Problem problem = problem_of(DType::float16, {1, 8}, {0x1p-10}, {0}, {1}, {1e-5, Rounding::once});
  EXPECT_THAT(check_everywhere(problem)[kOutY1].values(), Each(DoubleNear(0.295067, 1e-6)));
  problem.options.epsilon = 1e-6;
  EXPECT_THAT(check_everywhere(problem)[kOutY1].values(), Each(DoubleNear(0.698673, 1e-6)));
}

TEST(KnownValues, InfInGivesInfOut) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Tensors out = check_everywhere(problem_of(
        dtype, {2, 4}, {kInf, kInf, kInf, 3, 2, 2, 2, 2}, {0}, {1, -1, 0, 1}, {0, rounding}));
    EXPECT_THAT(out[kOutY1].values(), ElementsAre(kInf, -kInf, IsNan(), 0, 1, -1, 0, 1));
    EXPECT_THAT(out[kOutRstd].values(), ElementsAre(0, 0.5));
  });
}

TEST(KnownValues, NanWins) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Tensors out = check_everywhere(
        problem_of(dtype, {1, 3}, {kInf, kInf, 1}, {0, -kInf, 0}, {1}, {.rounding = rounding}));
    EXPECT_THAT(out[kOutY2].values(), Each(IsNan()));
    EXPECT_THAT(out[kOutRstd].values(), Each(IsNan()));
  });
}

TEST(KnownValues, ZeroRows) {
  EXPECT_THAT(y_of(problem_of(DType::float16, {1, 5}, {0}, {0}, {1})), Each(0));
  EXPECT_THAT(y_of(problem_of(DType::float16, {1, 5}, {0}, {0}, {1}, {0})), Each(IsNan()));
}

TEST(KnownValues, OnlyOnceSurvivesASumThatOverflows) {
  for (const Rounding rounding : kRoundings) {
    const Tensors out =
        check_everywhere(problem_of(DType::float16, {8}, {65504}, {65504}, {1}, {1e-6, rounding}));
    EXPECT_THAT(out[kOutX].values(), Each(kInf));
    EXPECT_THAT(out[kOutY2].values(), Each(rounding == Rounding::once ? 1 : kInf));
  }
}

TEST(KnownValues, NoRowsAndNullData) {
  for (const Dims& shape : {Dims{0, 4096}, Dims{2, 0, 64}, Dims{0, 0}}) {
    const Problem problem = problem_of(DType::float16, shape, {1}, {1}, {1});
    ASSERT_EQ(problem.inputs[0].data(), nullptr);
    EXPECT_EQ(check_everywhere(problem)[kOutY1].desc().shape, shape);
    const auto result = add_rms_norm_cast(problem.inputs[0], problem.inputs[1], problem.inputs[2]);
    EXPECT_EQ(result.rstd.size_bytes(), 0);
  }
}

// Needs 17 GB of memory, so it runs only with --gtest_also_run_disabled_tests.
TEST(Large, DISABLED_Past2To31Elements) {
  const Dims shape{4194305, 512};
  Tensor x1(DType::float16, shape);
  Tensor x2(DType::float16, shape);
  Tensor y1(DType::float32, shape);
  Tensor rstd(DType::float32, {shape[0], 1});
  std::ranges::fill(x1.values<Float16>(), Float16(0));
  std::ranges::fill(x2.values<Float16>(), Float16(0));
  std::ranges::fill(x1.values<Float16>().last(512), Float16(1));
  std::ranges::fill(y1.values<float>(), -1);
  call_into("AddRmsNormCast", {x1, x2, GuardedTensor({DType::float16, {512}}).fill({1})},
            {y1, x1, rstd, x2});
  EXPECT_EQ(std::ranges::count(y1.values<float>(), 0), (shape[0] - 1) * 512);
  EXPECT_EQ(std::ranges::count(y1.values<float>().last(512), 1), 512);
  EXPECT_EQ(float(x2.values<Float16>().back()), 1);
}

}  // namespace
}  // namespace normfuse::test
