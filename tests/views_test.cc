// Strides, offsets and alignment change no bit, and nothing outside a tensor is touched.
#include "support/problem.h"

namespace normfuse::test {
namespace {

TEST(Views, ColumnsBesideNans) {
  const Problem dense = random_problem(DType::bfloat16, 3, 16);
  Problem sliced = dense;
  sliced.inputs[0] = dense.inputs[0].copy({32, 1});
  sliced.inputs[1] = dense.inputs[1].copy({32, 1});
  EXPECT_TRUE(same_bits(bits_of(check_everywhere(sliced)), bits_of(dense.run())));
}

TEST(Views, EachTensorMisalignedInTurn) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Problem aligned = random_problem(dtype, 4, 64, {.rounding = rounding});
    for_each_variant([&](const PlanOptions& how) {
      const Bits wanted = bits_of(aligned.run(how));
      for (std::size_t tensor = 0; tensor < 7; ++tensor) {
        for (int gap = 1; gap <= 7; ++gap) {
          Problem problem = aligned;
          Tensors outputs = problem.new_outputs();
          GuardedTensor& moved = tensor < 3 ? problem.inputs[tensor] : outputs[tensor - 3];
          moved = moved.copy({}, {.at_end = false, .gap = gap});
          problem.run_into(outputs, how);
          ASSERT_TRUE(same_bits(bits_of(outputs), wanted)) << tensor << " moved by " << gap;
        }
      }
    });
  });
}

// Only outputs that reach a cache line together are streamed, after a ragged start.
TEST(Views, OutputsMisalignedAlike) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Problem problem = random_problem(dtype, 5, 1101, {.rounding = rounding});
    for_each_variant([&](const PlanOptions& how) {
      const Bits wanted = bits_of(problem.run(how));
      for (const int gap : {0, 1, 17, 31}) {
        const Tensors outputs = problem.new_outputs({.at_end = false, .gap = gap});
        problem.run_into(outputs, how);
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << gap;
      }
    });
  });
}

TEST(Views, StridesOfAxesOfLengthOneAreIgnored) {
  const Problem dense = random_problem(DType::float16, 1, 40);
  Problem problem = dense;
  problem.inputs[0] = dense.inputs[0].copy({INT64_MIN, 1});
  Tensors outputs = dense.new_outputs();
  outputs[kOutRstd] = outputs[kOutRstd].copy({INT64_MAX, -7});
  outputs[kOutY2] = outputs[kOutY2].copy({0, 1});
  problem.run_into(outputs);
  EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(dense.run())));
}

TEST(Views, GatheredRowsSplitAmongThreads) {
  const Problem dense = random_problem(DType::bfloat16, 2, 140001, {.rounding = Rounding::once});
  Problem transposed = dense;
  transposed.inputs[1] = dense.inputs[1].copy({1, 2});
  transposed.inputs[2] = dense.inputs[2].copy({-1});
  EXPECT_TRUE(same_bits(bits_of(transposed.run({.mode = TilingMode::split_d, .threads = 3})),
                        bits_of(dense.run())));
}

}  // namespace
}  // namespace normfuse::test
