// Strides, offsets and alignment change no bit, and nothing outside a tensor is touched.
#include <algorithm>
#include <numeric>
#include <random>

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

void check_random_layouts(std::uint32_t seed) {
  RandomLayouts random(seed);
  const DType dtype = kHalfTypes[random.below(2)];
  const Dims shape = random.shape();
  const std::size_t axes = random.below(3) == 0 ? 1 + random.below(shape.size()) : 1;
  const Dims row(std::span(shape.end() - axes, axes));
  const auto input = [&](DType type, const Dims& lengths) {
    const Dims strides = random.strides(lengths, random.below(2) * axes, true);
    // Now and then large enough for the slow path.
    const double scale = random.below(12) == 0 && &lengths == &shape ? 1e25 : 1;
    return random_tensor({type, lengths}, random.below(1000), scale)
        .copy(strides, random.placement());
  };
  const Problem strided{{input(dtype, shape), input(dtype, shape),
                         input(random.below(3) == 0 ? DType::float32 : dtype, row)},
                        {.rounding = kRoundings[random.below(3)]}};
  SCOPED_TRACE(strided.name());

  Problem dense = strided;
  for (GuardedTensor& tensor : dense.inputs) tensor = tensor.copy();
  EXPECT_TRUE(accurate(dense.run(), strided.expected()));
  for_each_variant([&](const PlanOptions& how) {
    Tensors outputs = strided.new_outputs();
    for (GuardedTensor& output : outputs) {
      output = output.copy(random.strides(output.desc().shape, axes, false), random.placement());
    }
    strided.run_into(outputs, how);
    EXPECT_TRUE(same_bits(bits_of(outputs), bits_of(dense.run({.target = how.target}))));
  });
}

// --gtest_random_seed=N tries other layouts.
TEST(Views, RandomShapesAndStrides) {
  const std::uint32_t first = 1000 * GTEST_FLAG_GET(random_seed);
  for (std::uint32_t seed = first; seed < first + 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    check_random_layouts(seed);
  }
}

}  // namespace
}  // namespace normfuse::test
