// Every formula on a GPU, in each mode, wherever its tensors lie.
#include "support/problem.h"

namespace normfuse::test {
namespace {

class CudaOperator : public testing::TestWithParam<const char*> {
 protected:
  static Problem problem_with(std::int64_t rows, std::int64_t cols, DType dtype) {
    return random_problem(GetParam(), dtype, {rows, cols});
  }
};

TEST_P(CudaOperator, IsRightAndHasTheSameBitsAtAnyAlignment) {
  for (const DType dtype : kFloatTypes) {
    for (const auto& [rows, cols] : {std::pair{35, 6}, {35, 130}, {3, 2050}, {2, 16390}}) {
      if (cols > 2050 && dtype != DType::bfloat16 && !is_long_run()) continue;
      const Problem problem = problem_with(rows, cols, dtype);
      const Bits wanted = bits_of(check_everywhere(problem));
      for (const std::int64_t gap : {1, 4}) {
        Problem moved = problem;
        for (GuardedTensor& input : moved.inputs)
          input = input.copy({}, {.at_end = false, .gap = gap});
        const Tensors outputs = problem.new_outputs({.at_end = gap == 1, .gap = 3});
        moved.run_into(outputs);
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << problem.name();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CudaOperator,
                         testing::Values("AddRmsNorm", "RmsNormGrad", "LayerNormGrad",
                                         "GatedActivation", "GatedActivationGrad", "GatedRmsNorm",
                                         "GatedRmsNormGrad", "Rope", "RopeGrad", "RmsNormRope",
                                         "Quantize", "RmsNormQuant", "AddRmsNormQuant",
                                         "LayerNormQuant", "GatedActivationQuant"),
                         [](const auto& each) { return std::string(each.param); });

// The batch is the first rows for each head, and so not the first rows of all.
TEST(CudaBatch, RmsNormGradWithWeightsByHead) {
  const auto problem_for = [](std::int64_t batch) {
    Problem problem = random_problem("RmsNormGrad", DType::float32, {batch, 3, 24});
    problem.options.is_axes_given = true;
    problem.inputs[3] = random_tensor({DType::float32, {3, 24}}, 1);
    return problem;
  };
  const Problem problem = problem_for(37);
  std::vector<TensorDesc> descs = descs_on_device(problem.inputs);
  for (TensorDesc& desc : descs) desc.shape[0] = desc.shape.size() == 3 ? kUnknownLength : 3;
  const Tensors outputs = problem.new_outputs();
  run_on_device({problem.op, descs, {}, problem.attributes(), {.max_batch = 100}}, problem.inputs,
                outputs);
  EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(problem.run())));
}

}  // namespace
}  // namespace normfuse::test
