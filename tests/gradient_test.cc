// The gradients, against finite differences and known values.
#include <bit>
#include <cmath>
#include <numeric>

#include "reference/numbers.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::Pointwise;
using Values = std::vector<double>;

// sum(dy * norm(x)) + sum(dresidual * x), in float64 with no rounding.
struct Loss {
  double operator()() const {
    const std::size_t cols = gamma.size();
    double loss = std::inner_product(x.begin(), x.end(), dresidual.begin(), 0.0);
    for (std::size_t first = 0; first < x.size(); first += cols) {
      const double* row = &x[first];
      const double mean = centred ? std::accumulate(row, row + cols, 0.0) / double(cols) : 0;
      double squares = 0;
      for (std::size_t i = 0; i < cols; ++i) squares += (row[i] - mean) * (row[i] - mean);
      const double root = std::sqrt(squares / double(cols) + 0.125);
      for (std::size_t i = 0; i < cols; ++i) {
        loss += dy[first + i] * ((row[i] - mean) / root * (gamma[i] + offset) + beta[i]);
      }
    }
    return loss;
  }

  Values slopes(Values Loss::*of) const {
    constexpr double kStep = 1e-5;
    Values result;
    for (std::size_t i = 0; i < (this->*of).size(); ++i) {
      Loss above = *this;
      Loss below = *this;
      (above.*of)[i] += kStep;
      (below.*of)[i] -= kStep;
      result.push_back((above() - below()) / (2 * kStep));
    }
    return result;
  }

  bool centred;
  double offset;
  Values x, dy, dresidual, gamma, beta;
};

TEST(Gradient, MatchesFiniteDifferencesOfTheForwardFormula) {
  for (const DType dtype : kFloatTypes) {
    const GuardedTensor x = random_tensor({dtype, {5, 3, 13}}, 1);
    const GuardedTensor dy = random_tensor(x.desc(), 2);
    const GuardedTensor dresidual = random_tensor(x.desc(), 3);
    const GuardedTensor gamma = random_tensor({dtype, {3, 13}}, 4);
    const auto expect_near = [](const Tensor& got, const Values& slopes) {
      const Values values = reference::read(got);
      ASSERT_EQ(values.size(), slopes.size());
      for (std::size_t i = 0; i < values.size(); ++i) {
        ASSERT_NEAR(values[i], slopes[i], 3e-6 + reference::spacing(got.dtype(), slopes[i]) / 2);
      }
    };

    Loss loss{false, 1, x.values(), dy.values(), dresidual.values(), gamma.values(), Values(39)};
    const auto rms = rms_norm(x, gamma, {.epsilon = 0.125, .gamma_offset = 1});
    const auto rms_grad = rms_norm_grad(dy, x, rms.rstd, gamma, dresidual, {.gamma_offset = 1});
    expect_near(rms_grad.dx, loss.slopes(&Loss::x));
    expect_near(rms_grad.dgamma, loss.slopes(&Loss::gamma));

    loss.centred = true;
    loss.offset = 0;
    const auto layer = layer_norm(x, gamma, {}, {.epsilon = 0.125});
    const auto layer_grad = layer_norm_grad(dy, x, layer.mean, layer.rstd, gamma, dresidual);
    expect_near(layer_grad.dx, loss.slopes(&Loss::x));
    expect_near(layer_grad.dgamma, loss.slopes(&Loss::gamma));
    expect_near(layer_grad.dbeta, loss.slopes(&Loss::beta));
  }
}

Problem gradient_of(const std::string& op, DType dtype, const Dims& shape, const Values& x,
                    const Values& dy, double epsilon = 1e-6) {
  Problem problem = random_problem(op, dtype, shape, {epsilon}, false);
  problem.inputs[0].fill(dy);
  problem.inputs[1].fill(x);
  set_statistics(problem);
  return problem;
}

TEST(Gradient, KnownValuesWithABroadcastDy) {
  Problem problem = gradient_of("RmsNormGrad", DType::float32, {2, 4}, {1, 2, 3, 4}, {1});
  problem.inputs[0] = problem.inputs[0].copy({0, 0});
  EXPECT_THAT(check_everywhere(problem)[0].values(),
              Pointwise(DoubleNear(1e-6), Values{0.243432, 0.121716, 0, -0.121716, 0.243432,
                                                 0.121716, 0, -0.121716}));
}

TEST(Gradient, KnownValuesInPlace) {
  for (const int input : {0, 1}) {
    const Problem problem =
        gradient_of("RmsNormGrad", DType::float32, {4}, {1, 0, 0, 0}, {1, 0, 0, 0}, 1e-4);
    problem.run_into({problem.inputs[input], GuardedTensor()});
    EXPECT_THAT(problem.inputs[input].values(),
                Pointwise(DoubleNear(2e-6), Values{0.0008, 0, 0, 0}));
  }
}

TEST(Gradient, LongSumsOverRows) {
  const Problem ones = gradient_of("RmsNormGrad", DType::bfloat16, {32768, 128}, {1}, {1});
  EXPECT_THAT(ones.run()[1].values(), Each(DoubleNear(32768, 32768e-5)));
  const Problem thirds =
      gradient_of("LayerNormGrad", DType::float32, {300001, 3}, {1, 2, 4}, {0.1, 1.0 / 3, 1.7});
  EXPECT_TRUE(accurate(thirds.run(), thirds.expected()));
}

TEST(Gradient, NoRowsGiveZeroWeightGradients) {
  for (const Dims& shape : {Dims{0, 4096}, Dims{2, 0, 64}}) {
    const Tensors out = check_everywhere(random_problem("LayerNormGrad", DType::float16, shape));
    EXPECT_THAT(out[1].values(), testing::AllOf(testing::SizeIs(shape[shape.size() - 1]), Each(0)));
    EXPECT_THAT(out[2].values(), Each(0));
  }
}

TEST(Gradient, SumsThatOverflowFloat32) {
  for (const char* op : {"RmsNormGrad", "LayerNormGrad"}) {
    EXPECT_THAT(
        check_everywhere(gradient_of(op, DType::bfloat16, {2, 600}, {1, 2, 4}, {1e37}))[0].values(),
        Each(testing::Not(testing::IsNan())));
  }
}

TEST(Gradient, DifferencesThatOverflowFloat32) {
  const Values x{-400, 500, 900, -400};
  const Values dy{3e38, 2e38, 2e38, 0};
  const Problem known = gradient_of("RmsNormGrad", DType::float32, {4}, x, dy);
  EXPECT_NEAR(check_everywhere(known)[0].values()[0], 5.8971e35, 1e31);
  known.run_into({known.inputs[0], GuardedTensor()});
  EXPECT_NEAR(known.inputs[0].values()[0], 5.8971e35, 1e31);
  for (const DType dtype : {DType::float32, DType::bfloat16}) {
    check_everywhere(gradient_of("LayerNormGrad", dtype, {4}, {0, 500, -500, 0},
                                 {3.3e38, -1.5e38, -1.5e38, -1.5e38}));
    Problem gated = gradient_of("GatedRmsNormGrad", dtype, {4}, x, dy);
    gated.inputs[2].fill({1.28});
    const Tensors out = gated.run();
    EXPECT_NEAR(out[0].values()[0], 5.9e35, 1e34);
  }
}

// Each small term is half a last place of the sum that it joins, and is lost.
TEST(Gradient, BoundsHoldWhereEveryRoundingOfASumGoesOneWay) {
  Values terms(512);
  for (std::size_t i = 1; i < terms.size(); ++i)
    terms[i] = i % 32 == 0 || (i < 32 && std::has_single_bit(i)) ? 0x1p-24 : 0;
  terms[0] = 1;
  Problem forward = random_problem("LayerNorm", DType::float32, {1, 512}, {}, false);
  forward.inputs[0].fill(terms);
  EXPECT_NEAR(check_everywhere(forward)[1].values()[0], 1.0 / 512, is_on_cpu() ? 0 : 1e-8);
  check_everywhere(gradient_of("RmsNormGrad", DType::float32, {1, 512}, {1}, terms, 0));
}

TEST(Gradient, ANanStatisticWithAnyPayloadGivesANanRow) {
  Problem problem = gradient_of("RmsNormGrad", DType::bfloat16, {1, 40}, {1}, {1});
  problem.inputs[2].fill_bits({0x7FFFFFFF});
  EXPECT_THAT(check_everywhere(problem)[0].values(), Each(testing::IsNan()));
}

TEST(Gradient, DxMustBeContiguousAndWeightsApart) {
  const Problem problem = random_problem("RmsNormGrad", DType::float32, {2, 8});
  Tensors outputs = problem.new_outputs();
  outputs[1] = problem.inputs[3];
  EXPECT_TRUE(refused([&] { problem.run_into(outputs); }, ErrorCode::overlap, "overlaps gamma"));
  outputs[0] = outputs[0].copy({16, 1});
  EXPECT_TRUE(refused([&] { problem.run_into(outputs); }, ErrorCode::invalid_layout, "contiguous"));
}

// Few rows whose weight sums outgrow the cache go column by column, unless one is gathered or slow.
TEST(Gradient, FewWideRowsHaveTheBitsOfGatheredOnes) {
  constexpr std::int64_t kCols = 600011;
  for (const char* op : {"RmsNormGrad", "LayerNormGrad"}) {
    for (const DType dtype : kFloatTypes) {
      // It has the lane order of float32.
      if (dtype == DType::float16 && !is_long_run()) continue;
      Problem dense = random_problem(op, dtype, {3, kCols});
      for (const bool has_inf : {false, true}) {
        if (has_inf) static_cast<std::uint32_t*>(dense.inputs[2].data())[1] = 0x7F800000;
        Problem gathered = dense;
        gathered.inputs[0] = dense.inputs[0].copy({kCols, -1});
        const Bits wanted = bits_of(gathered.run());
        for (const bool streaming : {false, true})
          EXPECT_TRUE(same_bits(bits_of(dense.run({.streaming = streaming})), wanted))
              << dense.name();
      }
    }
  }
}

}  // namespace
}  // namespace normfuse::test
