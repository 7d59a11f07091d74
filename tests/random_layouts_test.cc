// Any operator on random shapes and strides, between guard pages.
#include <algorithm>
#include <numeric>
#include <random>

#include "support/problem.h"

namespace normfuse::test {
namespace {

class RandomLayouts {
 public:
  explicit RandomLayouts(std::uint32_t seed) : random_(seed) {}

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  Placement placement() { return {below(2) == 0, below(3) == 0 ? below(40) : 0}; }

  Dims shape() {
    Dims lengths;
    for (int axis = below(below(4) == 0 ? 8 : 3); axis > 0; --axis) lengths.push_back(1 + below(3));
    lengths.push_back(1 + below(lengths.size() > 3 ? 40 : below(3) == 0 ? 2500 : 200));
    return lengths;
  }

  // Permuted, padded and reversed, but for the last `dense_axes`.
  Dims strides(const Dims& lengths, std::size_t dense_axes, bool may_broadcast) {
    std::vector<std::size_t> order(lengths.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(2) == 0) std::shuffle(order.begin() + long(dense_axes), order.end(), random_);
    Dims result = lengths;
    std::int64_t stride = 1;
    for (std::size_t i = 0; i < order.size(); ++i) {
      const bool is_free = i >= dense_axes;
      if (is_free && below(3) == 0) stride += 1 + below(5);
      result[order[i]] = is_free && below(5) == 0 ? -stride : stride;
      if (is_free && may_broadcast && below(8) == 0) result[order[i]] = 0;
      stride *= lengths[order[i]];
    }
    return result;
  }

 private:
  std::mt19937 random_;
};

Problem any_problem(RandomLayouts& random) {
  const std::vector<std::string> ops{"AddRmsNormCast", "AddRmsNorm",  "RmsNorm",      "LayerNorm",
                                     "AddLayerNorm",   "RmsNormGrad", "LayerNormGrad"};
  const std::string& op = ops[random.below(ops.size())];
  const DType dtype = op == ops[0] ? kHalfTypes[random.below(2)] : kFloatTypes[random.below(3)];
  const Dims shape = random.shape();
  reference::Settings options{.axes = random.below(3) == 0 ? 1 + random.below(shape.size()) : 1};
  if (op.find("Rms") != std::string::npos && !op.ends_with("Grad")) {
    options.rounding = kRoundings[random.below(3)];
  }
  if (op == "AddLayerNorm" && random.below(2) == 0) options.rounding = Rounding::once;
  // Now and then large enough for the slow path.
  const double scale = random.below(8) == 0 && dtype != DType::float16 ? 1e25 : 1;
  Problem problem = random_problem(op, dtype, shape, options, random.below(4) != 0, scale);
  for (GuardedTensor& input : problem.inputs) {
    TensorDesc desc = input.desc();
    if (desc.dtype == DType::none) continue;
    const bool is_weights = desc.shape.size() < shape.size();
    if (is_weights && random.below(3) == 0) desc.dtype = DType::float32;
    desc.strides = random.strides(desc.shape, random.below(2) * options.axes, true);
    input = GuardedTensor(desc, random.placement()).fill(input.values());
  }
  return problem;
}

void check_random_layouts(std::uint32_t seed) {
  RandomLayouts random(seed);
  const Problem strided = any_problem(random);
  SCOPED_TRACE(strided.name());

  Problem dense = strided;
  for (GuardedTensor& tensor : dense.inputs) tensor = tensor.copy();
  EXPECT_TRUE(accurate(dense.run(), strided.expected()));
  for_each_variant([&](const PlanOptions& how) {
    Tensors outputs = strided.new_outputs();
    for (GuardedTensor& output : outputs) {
      const Dims strides = random.strides(output.desc().shape, strided.options.axes, false);
      output = output.copy(strided.op.ends_with("Grad") ? Dims() : strides, random.placement());
    }
    strided.run_into(outputs, how);
    EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(dense.run({.target = how.target}))));
  });
}

// --gtest_random_seed=N tries other layouts.
TEST(Views, RandomShapesAndStrides) {
  const std::uint32_t first = 1000 * GTEST_FLAG_GET(random_seed);
  for (std::uint32_t seed = first; seed < first + (is_long_run() ? 1000 : 250) && !HasFailure();
       ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    check_random_layouts(seed);
  }
}

}  // namespace
}  // namespace normfuse::test
