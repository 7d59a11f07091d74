#include "support/mapping.h"

#include <algorithm>
#include <numeric>

namespace normfuse::test {

void run_everywhere(const std::string& op, const Tensors& inputs, const Attributes& attributes,
                    const std::function<void(const GuardedTensor&)>& judge, Placement placement) {
  std::string what = op;
  for (const GuardedTensor& input : inputs) {
    what += " " + std::string(name_of(input.desc().dtype)) + to_string(input.desc().shape) +
            to_string(input.desc().strides);
  }
  SCOPED_TRACE(what);
  for_each_target([&](const PlanOptions& how) {
    const Plan plan(op, descs_on_device(inputs), {}, attributes, how);
    const GuardedTensor output(plan.outputs()[0], placement);
    run_on_device(plan, inputs, {output});
    EXPECT_TRUE(output.gaps_untouched());
    judge(output);
  });
}

Dims random_strides(const Dims& shape, std::mt19937& random) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 2 == 0) std::ranges::shuffle(order, random);
  Dims strides = shape;
  std::int64_t reach = random() % 5 == 0 ? 2 : 1;
  for (const std::size_t axis : order) {
    strides[axis] = random() % 6 == 0 ? -reach : reach;
    reach = reach * shape[axis] + (random() % 3 == 0 ? 3 : 0);
  }
  return strides;
}

std::mt19937 seeded_random() { return std::mt19937(GTEST_FLAG_GET(random_seed) + 1); }

}  // namespace normfuse::test
