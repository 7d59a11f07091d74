// What only LayerNorm can get wrong: large means, and views given as data.
#include <cmath>

#include "reference/numbers.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::Pointwise;

const std::vector<double> kOneToFourNormalised{-1.341635, -0.447212, 0.447212, 1.341635};

Problem layer_norm_of(const Dims& shape, const std::vector<double>& x,
                      DType dtype = DType::float32) {
  return {{GuardedTensor({dtype, shape}).fill(x), GuardedTensor(), GuardedTensor()},
          {.epsilon = 1e-5},
          "LayerNorm"};
}

TEST(LayerNorm, ManyRows) {
  const std::vector<double> y =
      check_everywhere(layer_norm_of({65537, 4}, {1, 2, 3, 4}))[0].values();
  for (std::size_t i = 0; i < y.size(); ++i) ASSERT_NEAR(y[i], kOneToFourNormalised[i % 4], 1e-6);
}

TEST(LayerNorm, Cancellation) {
  EXPECT_THAT(check_everywhere(layer_norm_of({4}, {40000, 40001, 40002, 40003}))[0].values(),
              Pointwise(DoubleNear(1e-6), kOneToFourNormalised));
}

TEST(LayerNorm, LargeMeans) {
  for (const double mean : {40000.0, 3e6, 1.7e7, 1e12}) {
    for (const int cols : {77, 4096, 100003}) {
      std::vector<double> x = random_tensor({DType::float32, {3, cols}}, 1).values();
      for (double& value : x) value += mean;
      check_everywhere(layer_norm_of({3, cols}, x));
    }
  }
}

// A mean within a quarter of a deviation of 0 saves a pass, which must show in no row's bits.
TEST(LayerNorm, RowsOfSmallAndLargeMeansInOneBatch) {
  const std::vector<double> means{0, 100, 0.2, -0.249, 0.251, 1, -0.01, 0.3, 0.24};
  for (const DType dtype : kFloatTypes) {
    for (const int cols : {64, 700, 5000}) {
      std::vector<double> x = random_tensor({dtype, {std::ssize(means), cols}}, 1).values();
      for (std::size_t i = 0; i < x.size(); ++i) x[i] += means[i / cols];
      const std::vector<double> y =
          check_everywhere(layer_norm_of({std::ssize(means), cols}, x, dtype))[0].values();
      for (std::size_t first = 0; first < x.size(); first += cols) {
        const Problem alone = layer_norm_of({cols}, {&x[first], &x[first] + cols}, dtype);
        EXPECT_EQ(alone.run()[0].values(), std::vector(&y[first], &y[first] + cols));
      }
    }
  }
}

TEST(LayerNorm, EqualMagnitudesAroundAMeanThatJustSavesThePass) {
  for (const double scale : {1.0, 1.1, 1.3, 1.7, 1.9}) {
    check_everywhere(layer_norm_of({4096}, {1.249 * scale, -0.751 * scale}));
  }
}

TEST(LayerNorm, ConstantRowsGiveZero) {
  for (const double value : {0.0, 1.1, 40000.3, 1e10, 1.2345e21, 3e38}) {
    for (const int cols : {7, 1000, 16384}) {
      EXPECT_THAT(check_everywhere(layer_norm_of({cols}, {value}))[0].values(), Each(0)) << value;
    }
  }
}

TEST(LayerNorm, OneOutlierInALongRow) {
  for (const double outlier : {std::nextafter(1234.567F, 2000.0F), 1240.0F, 1e9F}) {
    std::vector<double> x(1 << 20, 1234.567F);
    x[12345] = outlier;
    Problem problem = layer_norm_of({1 << 20}, x);
    problem.options.epsilon = 0;
    EXPECT_TRUE(accurate(problem.run(), problem.expected())) << outlier;
  }
}

TEST(LayerNorm, InfGivesANanRow) {
  for (const DType dtype : kFloatTypes) {
    EXPECT_THAT(check_everywhere(layer_norm_of({3}, {1, HUGE_VAL, 2}, dtype))[0].values(),
                Each(testing::IsNan()));
  }
}

TEST(LayerNorm, ABiasForEachRow) {
  for (const Rounding rounding : {Rounding::unfused, Rounding::once}) {
    Problem problem = random_problem("AddLayerNorm", DType::bfloat16, {7, 600}, {1e-5, rounding});
    problem.inputs[4] = random_tensor({DType::bfloat16, {7, 600}}, 9).copy({700, 1});
    check_everywhere(problem);
  }
}

class WithStride : public testing::Test {
 protected:
  static ConstTensorView numbers(const std::vector<std::int32_t>& values) {
    return {values.data(), {DType::int32, {std::ssize(values)}}};
  }

  Tensor run(const Dims& shape, const std::vector<std::int32_t>& strides, std::int32_t offset,
             double epsilon = 1e-5) const {
    return layer_norm_with_stride({buffer_.data(), {DType::bfloat16, shape}}, gamma_, beta_,
                                  numbers(strides), numbers({offset}), {epsilon});
  }

  // [batch 2, tokens 3, q k v, heads 2, 40]
  const GuardedTensor buffer_ = random_tensor({DType::bfloat16, {2, 3, 3, 2, 40}}, 1);
  GuardedTensor gamma_ = random_tensor({DType::bfloat16, {1, 40}}, 2);
  const GuardedTensor beta_ = random_tensor({DType::float32, {1, 40}}, 3);
};

TEST_F(WithStride, SlicesOfQkvHaveTheBitsOfADenseCopy) {
  const std::vector<std::pair<Dims, std::vector<std::int32_t>>> views{
      {{40}, {1}},
      {{6, 40}, {240, 1}},
      {{6, 2, 40}, {240, 40, 1}},
      {{3, 2, 2, 40}, {240, 720, 40, 1}}};
  for (const auto& [shape, strides] : views) {
    for (const int offset : {0, 80, 160}) {
      const Dims wide_strides(std::vector<std::int64_t>(strides.begin(), strides.end()));
      const ConstTensorView slice{static_cast<BFloat16*>(buffer_.data()) + offset,
                                  {DType::bfloat16, shape, wide_strides}};
      const GuardedTensor dense =
          GuardedTensor({DType::bfloat16, shape}).fill(reference::read(slice));
      const auto wanted = layer_norm(dense, {gamma_.data(), {DType::bfloat16, {40}}},
                                     {beta_.data(), {DType::float32, {40}}}, {.epsilon = 0.25});
      const Tensor y = run(shape, strides, offset, 0.25);
      EXPECT_EQ(y.desc(), wanted.y.desc());
      EXPECT_EQ(reference::read(y), reference::read(wanted.y));
    }
  }
}

TEST_F(WithStride, BadViews) {
  const ErrorCode code = ErrorCode::invalid_argument;
  EXPECT_TRUE(refused([&] { run({6, 40}, {0, 1}, 0); }, code, "xStrides is [0, 1], but must be"));
  EXPECT_TRUE(refused([&] { run({6, 40}, {240, 2}, 0); }, code, "end in 1"));
  EXPECT_TRUE(refused([&] { run({6, 40}, {240, 1}, -1); }, code, "xOffset is -1"));
  EXPECT_TRUE(refused([&] { run({6, 40}, {1}, 0); }, ErrorCode::invalid_shape, "must have [2]"));
  EXPECT_TRUE(refused(
      [&] {
        run({6, 40}, {240, 1}, 0, 0);
      },
      ErrorCode::invalid_attribute, "above 0"));
  EXPECT_TRUE(refused(
      [&] {
        detail::strided_view(gamma_.copy({80, 2}), numbers({40, 1}), numbers({0}));
      },
      ErrorCode::invalid_layout, "must leave them to xStrides"));
  gamma_ = random_tensor({DType::bfloat16, {40}}, 2);
  EXPECT_TRUE(refused([&] { run({6, 40}, {240, 1}, 0); }, ErrorCode::invalid_shape, "[1, 40]"));
}

TEST_F(WithStride, OverlapIsJudgedOnTheRealView) {
  const TensorDesc rows{DType::bfloat16, {2, 40}};
  const auto write_at = [&](int element) {
    call_into("LayerNormWithStride",
              {{buffer_.data(), rows}, gamma_, beta_, numbers({240, 1}), numbers({80})},
              {{static_cast<BFloat16*>(buffer_.data()) + element, rows}});
  };
  EXPECT_NO_THROW(write_at(0));
  EXPECT_TRUE(refused([&] { write_at(320); }, ErrorCode::overlap, "y overlaps x"));
}

}  // namespace
}  // namespace normfuse::test
