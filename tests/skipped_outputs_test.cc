#include "support/problem.h"

namespace normfuse::test {
namespace {

TEST(SkippedOutputs, ChangeNoBitOfAddRmsNormCastsOthers) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    for (const std::int64_t cols : {40, 1100}) {
      const Problem problem = random_problem(dtype, 5, cols, {.rounding = rounding});
      GuardedTensor x1 = problem.inputs[0];
      std::vector<double> values = x1.values();
      values[cols + 1] = HUGE_VAL;
      x1.fill(values);
      for_each_target([&](PlanOptions how) {
        const Bits all = bits_of(problem.run(how));
        for (unsigned skipped = 1; skipped < 16; ++skipped) {
          Tensors outputs = problem.new_outputs();
          Bits wanted = all;
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            if ((skipped >> i & 1) != 0)
              outputs[i] = GuardedTensor(), wanted[i] = outputs[i].bits();
          }
          if (is_on_cpu()) how.streaming = skipped % 3 == 0;
          problem.run_into(outputs, how);
          EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << "skipped " << skipped;
        }
      });
    }
  });
}

}  // namespace
}  // namespace normfuse::test
