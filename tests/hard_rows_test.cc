// Rows that take a way of their own: with Inf or NaN, or gathered.
#include <cmath>

#include "support/problem.h"

namespace normfuse::test {
namespace {

// Rows with one, both or neither sign of Inf, or NaN, or nothing else, among ordinary ones.
void spoil(GuardedTensor& tensor, std::int64_t cols) {
  std::vector<double> values = tensor.values();
  values[cols - 1] = INFINITY;
  values[2 * cols] = -INFINITY;
  values[3 * cols + 1] = INFINITY;
  values[4 * cols - 2] = -INFINITY;
  values[4 * cols + cols / 2] = NAN;
  std::fill_n(&values[6 * cols], cols, INFINITY);
  tensor.fill(values);
}

TEST(HardRows, InfAndNanInAnyOperator) {
  for (const char* op :
       {"RmsNorm", "AddRmsNormCast", "LayerNorm", "AddLayerNorm", "RmsNormGrad", "LayerNormGrad"}) {
    for (const std::int64_t cols : {5, 77, 1100}) {
      for (const DType dtype : kHalfTypes) {
        Problem problem = random_problem(op, dtype, {9, cols});
        spoil(problem.inputs[0], cols);
        check_everywhere(problem);
      }
    }
  }
}

// Every row is slow, and the slow path is the same on every target. Only some have it on vectors.
TEST(HardRows, AddToTheWeightsGradientsAlikeOnEveryTarget) {
  for (const char* op : {"RmsNormGrad", "LayerNormGrad", "GatedRmsNormGrad"}) {
    for (const DType dtype : kFloatTypes) {
      Problem problem = random_problem(op, dtype, {40, 77});
      std::vector<double> dy = problem.inputs[0].values();
      for (std::size_t i = 3; i < dy.size(); i += 77) dy[i] = INFINITY;
      problem.inputs[0].fill(dy);
      const Bits wanted = bits_of(problem.run({.target = "scalar"}));
      for_each_target([&](const PlanOptions& how) {
        EXPECT_TRUE(same_bits(bits_of(problem.run(how)), wanted)) << problem.name();
      });
    }
  }
}

TEST(HardRows, GatheredInBlocksHaveTheBitsOfDenseOnes) {
  for (const char* op : {"AddRmsNormCast", "LayerNormGrad", "RmsNormQuant"}) {
    for (const Dims& shape : {Dims{301, 100}, Dims{37, 4099}, Dims{3, 40000}}) {
      Problem dense = random_problem(op, DType::bfloat16, shape);
      if (shape[0] > 8) spoil(dense.inputs[0], shape[1]);
      Problem gathered = dense;
      for (GuardedTensor& input : gathered.inputs) {
        if (input.desc().shape == shape) input = input.copy({1, shape[0]});
        if (input.desc().shape.size() == 1) input = input.copy({-2});
      }
      for (const bool streaming : {false, true}) {
        EXPECT_TRUE(
            same_bits(bits_of(gathered.run({.streaming = streaming})), bits_of(dense.run())))
            << dense.name();
      }
    }
  }
}

TEST(HardRows, AFewHeadsInsideQkv) {
  const Problem dense = random_problem("LayerNorm", DType::float16, {70, 2, 64});
  Problem sliced = dense;
  sliced.inputs[0] = dense.inputs[0].copy({768, 64, 1});
  EXPECT_TRUE(same_bits(bits_of(check_everywhere(sliced)), bits_of(dense.run())));
}

}  // namespace
}  // namespace normfuse::test
