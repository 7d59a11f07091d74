// The promises, for each operator of the family in each dtype and rounding.
#include <cmath>
#include <cstring>

#include "support/fail.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

struct Member {
  std::string op;
  DType dtype;
  Rounding rounding;
};

std::vector<Member> members() {
  std::vector<Member> all;
  for (const DType dtype : kFloatTypes) {
    for (const char* op :
         {"RmsNorm", "AddRmsNorm", "LayerNorm", "AddLayerNorm", "RmsNormGrad", "LayerNormGrad"}) {
      all.push_back({op, dtype, Rounding::unfused});
    }
    for (const char* op : {"RmsNorm", "AddRmsNorm"}) all.push_back({op, dtype, Rounding::llama});
    for (const char* op : {"AddRmsNorm", "AddLayerNorm"})
      all.push_back({op, dtype, Rounding::once});
  }
  return all;
}

class Family : public testing::TestWithParam<Member> {
 protected:
  static Problem make(const Dims& shape, bool with_optional = true, double scale = 1,
                      double epsilon = 1e-6) {
    const auto& [op, dtype, rounding] = GetParam();
    return random_problem(op, dtype, shape, {epsilon, rounding}, with_optional, scale);
  }

  static bool is_gradient() { return GetParam().op.ends_with("Grad"); }
  static bool is_half() { return GetParam().dtype == DType::float16; }
};

TEST_P(Family, Widths) {
  // A stride of 5 still meets every length of tail, in a step of 4, 16 or 32 columns.
  for (int cols = 1; cols <= 160; cols += is_long_run() ? 1 : 5)
    check_everywhere(make({3, cols}, cols % 3 != 0));
  for (const int cols : {320, 512, 769, 4099}) check_everywhere(make({3, cols}));
  check_everywhere(make({is_long_run() ? 3 : 1, 16385}));
  for (const int rows : {0, 16, 17, 33, 150}) check_everywhere(make({rows, 64}));
}

TEST_P(Family, Float32WeightsAndOffset) {
  Problem problem = make({5, 613});
  if (problem.op.find("Rms") != std::string::npos) problem.options.gamma_offset = 1;
  check_everywhere(problem);
  std::uint32_t seed = 0;
  for (GuardedTensor& input : problem.inputs) {
    const bool is_dy = is_gradient() && &input == problem.inputs.data();
    if (input.desc().shape.size() != 1 && !is_dy) continue;
    input = random_tensor({DType::float32, input.desc().shape}, ++seed);
    check_everywhere(problem);
  }
}

TEST_P(Family, Magnitudes) {
  const int least = is_half() ? -22 : is_gradient() ? -100 : -130;
  for (int power = least; power <= (is_half() ? 13 : 124); power += is_half() ? 5 : 11) {
    SCOPED_TRACE(power);
    for (const double epsilon : {0.0, 1e-6}) {
      check_everywhere(make({2, 70}, false, std::ldexp(1, power), epsilon));
    }
  }
}

TEST_P(Family, SpecialRowsAmongOrdinaryOnes) {
  for (const std::size_t cols : {5, 1100}) {
    Problem problem = make({9, std::int64_t(cols)});
    std::vector<double> values = problem.inputs[0].values();
    values[1 * cols] = HUGE_VAL;
    values[4 * cols - 2] = std::nan("");
    values[8 * cols + 3] = -HUGE_VAL;
    problem.inputs[0].fill(values);
    check_everywhere(problem);
  }
}

TEST_P(Family, ThreadsChangeNoBit) {
  if (!is_long_run() && GetParam().dtype != DType::bfloat16)
    GTEST_SKIP() << "the threads share out every dtype alike, so the long run has the others";
  for (const Dims& shape : {Dims{3001, 130}, Dims{2, 400001}}) {
    const Problem problem = make(shape);
    const Tensors alone = problem.run({.mode = TilingMode::normal, .threads = 1});
    EXPECT_TRUE(accurate(alone, problem.expected()));
    const Bits wanted = bits_of(alone);
    for (const int threads : {2, 3, 8}) {
      set_num_threads(threads);
      const PlanOptions how{.mode = shape[0] == 2 ? TilingMode::split_d : TilingMode::merge_n,
                            .streaming = threads == 3};
      EXPECT_GE(problem.plan({}, how).tiling().threads, 3);
      EXPECT_TRUE(same_bits(bits_of(problem.run(how)), wanted)) << threads;
    }
  }
  set_num_threads(0);
}

TEST_P(Family, InPlace) {
  for (const double scale : {1.0, is_half() ? 2e4 : 1e30}) {
    const Problem apart = make({5, 1101}, true, scale);
    for_each_variant([&](const PlanOptions& how) {
      const Bits wanted = bits_of(apart.run(how));
      for (std::size_t input = 0; input < apart.inputs.size(); ++input) {
        if (apart.inputs[input].desc() != apart.inputs[0].desc()) continue;
        Problem problem = apart;
        for (GuardedTensor& tensor : problem.inputs) tensor = tensor.copy();
        Tensors outputs = problem.new_outputs();
        outputs.front() = problem.inputs[input];
        if (problem.op.starts_with("Add")) outputs.back() = problem.inputs[1 - input];
        problem.run_into(outputs, how);
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << input;
      }
    });
  }
}

TEST_P(Family, OutputsLeftOut) {
  for (const double scale : {1.0, is_half() ? 2e4 : 1e30}) {
    const Problem problem = make({5, 700}, true, scale);
    for_each_variant([&](const PlanOptions& how) {
      const Bits all = bits_of(problem.run(how));
      for (std::size_t output = is_gradient() ? 0 : 1; output < all.size(); ++output) {
        Tensors outputs = problem.new_outputs();
        outputs[output] = GuardedTensor();
        Bits wanted = all;
        wanted[output].clear();
        problem.run_into(outputs, how);
        EXPECT_TRUE(same_bits(bits_of(outputs), wanted)) << output;
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Family, testing::ValuesIn(members()), [](const auto& test) {
  return concat(test.param.op, "_", test.param.dtype, "_", test.param.rounding);
});

Bits bits_of(const Tensor& tensor) {
  GuardedTensor copy(tensor.desc());
  std::memcpy(copy.data(), tensor.data(), tensor.size_bytes());
  return {copy.bits()};
}

TEST(Composition, FusedHasTheBitsOfTheNormOfTheRoundedSum) {
  for (const DType dtype : kFloatTypes) {
    for (const double scale : {1.0, 1e25}) {
      const Tensors in = random_problem("AddLayerNorm", dtype, {9, 1101}, {}, true, scale).inputs;
      for (const Rounding rounding : {Rounding::unfused, Rounding::llama}) {
        const auto fused = add_rms_norm(in[0], in[1], in[2], {1e-3, rounding, 0.5});
        const auto apart = rms_norm(fused.x, in[2], {1e-3, rounding, 0.5});
        EXPECT_TRUE(same_bits(bits_of(fused.y), bits_of(apart.y)));
        EXPECT_TRUE(same_bits(bits_of(fused.rstd), bits_of(apart.rstd)));
        if (dtype == DType::float32) continue;
        const auto with_cast = add_rms_norm_cast(in[0], in[1], in[2], {1e-3, rounding, 0.5});
        EXPECT_TRUE(same_bits(bits_of(with_cast.y2), bits_of(apart.y)));
      }
      const auto fused = add_layer_norm(in[0], in[1], in[2], in[3], in[4], {.epsilon = 1e-3});
      const auto apart = layer_norm(fused.x, in[2], in[3], {.epsilon = 1e-3});
      EXPECT_TRUE(same_bits(bits_of(fused.y), bits_of(apart.y)));
      EXPECT_TRUE(same_bits(bits_of(fused.mean), bits_of(apart.mean)));
    }
  }
}

TEST(Composition, TheInPlaceFunction) {
  const Tensors in = random_problem(DType::bfloat16, 3, 100).inputs;
  const auto apart = add_rms_norm(in[0], in[1], in[2], {.epsilon = 0.5});
  const Tensor rstd = add_rms_norm_in_place(in[0], in[1], in[2], {.epsilon = 0.5});
  EXPECT_TRUE(same_bits({in[0].bits()}, bits_of(apart.y)));
  EXPECT_TRUE(same_bits({in[1].bits()}, bits_of(apart.x)));
  EXPECT_TRUE(same_bits(bits_of(rstd), bits_of(apart.rstd)));
}

TEST(RmsNorm, KnownValuesInFloat32) {
  const auto y_of = [](const std::vector<double>& x, double epsilon) {
    const Problem problem{
        {GuardedTensor({DType::float32, {1, 4}}).fill(x), GuardedTensor()}, {epsilon}, "RmsNorm"};
    return check_everywhere(problem)[0].values();
  };
  EXPECT_THAT(y_of({0.001}, 1e-5), testing::Each(testing::DoubleNear(0.301511, 1e-6)));
  EXPECT_THAT(y_of({0.001}, 1e-6), testing::Each(testing::DoubleNear(0.707107, 1e-6)));
  EXPECT_THAT(y_of({1e30, -1e30}, 1e-6), testing::ElementsAre(1, -1, 1, -1));
}

TEST(RmsNorm, LongConstantRowsInFloat32) {
  for (const double value : {1.1, 0.3, 1.9999, 1e-3, 7.77}) {
    for (const int cols : {16384, 1 << 20}) {
      const Problem problem{
          {GuardedTensor({DType::float32, {cols}}).fill({value}), GuardedTensor()}, {}, "RmsNorm"};
      EXPECT_TRUE(accurate(problem.run(), problem.expected())) << value;
    }
  }
}

}  // namespace
}  // namespace normfuse::test
