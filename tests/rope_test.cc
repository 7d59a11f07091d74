#include <cmath>

#include "support/fail.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::DoubleNear;
using testing::Pointwise;

const std::vector<RopeStyle> kStyles{RopeStyle::half, RopeStyle::pairs};

std::vector<double> turned(DType dtype, const Dims& shape, const std::vector<double>& x,
                           const Dims& table, const std::vector<double>& angles,
                           const reference::Settings& options) {
  std::vector<double> cos;
  std::vector<double> sin;
  for (const double angle : angles) {
    cos.push_back(std::cos(angle));
    sin.push_back(std::sin(angle));
  }
  return check_everywhere(
             {{GuardedTensor({dtype, shape}).fill(x), GuardedTensor({float32, table}).fill(cos),
               GuardedTensor({float32, table}).fill(sin)},
              options,
              "Rope"})[0]
      .values();
}

TEST(Rope, KnownValues) {
  const auto near = [](const std::vector<double>& y) { return Pointwise(DoubleNear(1e-6), y); };
  EXPECT_THAT(turned(float32, {4}, {1, 2, 3, 4}, {2}, {1, 0.01}, {.style = RopeStyle::pairs}),
              near({-1.142640, 1.922076, 2.959851, 4.029800}));
  EXPECT_THAT(turned(float32, {8}, {1, 2, 3, 4, 5, 6, 7, 8}, {4}, {1, 0.01}, {.rotary_dim = 4}),
              near({-1.984111, 1.959901, 2.462378, 4.019800, 5, 6, 7, 8}));
  EXPECT_THAT(turned(float32, {2, 2}, {1, 0}, {2, 1}, {0, 2}, {}),
              near({1, 0, -0.416147, 0.909297}));
  EXPECT_EQ(turned(bfloat16, {2}, {14, 9}, {1}, {1}, {.rounding = Rounding::once})[0],
            -0.009033203125);
}

// Every kind of call in turn, with a width and strides of its own.
void for_each_rotation(const std::string& op, const std::function<void(const Problem&)>& body) {
  std::mt19937 random = seeded_random();
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  for (int round = 0; round < 144; ++round) {
    const DType dtype = kFloatTypes[round % 3];
    const std::int64_t pairs =
        one_in(3) ? 16 << random() % 3 : 1 + random() % (one_in(8) ? 700 : 70);
    const std::int64_t rest = one_in(3) ? random() % 70 : 0;
    reference::Settings options{.style = kStyles[round / 3 % 2],
                                .rotary_dim = rest > 0 || one_in(2) ? 2 * pairs : 0};
    const Dims shape{2, 1 + round % 4, 1 + round % 5, 2 * pairs + rest};
    Dims table{one_in(2) ? 1 : 2, one_in(4) ? shape[1] : 1, shape[2],
               round / 6 % 2 == 0 ? pairs : 2 * pairs};
    if (one_in(4)) table = {shape[2], table[3]};
    const auto view = [&](DType of, const Dims& lengths) {
      return random_tensor({of, lengths, one_in(2) ? Dims() : random_strides(lengths, random)},
                           random());
    };
    const DType angles = round / 12 % 2 == 0 ? dtype : float32;
    Tensors inputs{view(dtype, shape), view(angles, table), view(angles, table)};
    const Rounding rounding = round / 24 % 2 == 0 ? Rounding::unfused : Rounding::once;
    if (op == "Rope") options.rounding = rounding;
    if (op == "RmsNormRope") {
      options.rope_rounding = rounding;
      options.rounding = kRoundings[round / 48];
      const bool has_gamma = !one_in(5);
      options.gamma_offset = has_gamma && one_in(3) ? 1 : 0;
      inputs.insert(inputs.begin() + 1,
                    has_gamma ? view(one_in(2) ? dtype : kFloatTypes[random() % 3], {shape[3]})
                              : GuardedTensor());
    }
    body({inputs, options, op});
    if (testing::Test::HasFailure()) return;
  }
}

TEST(Rope, RandomCallsAreRightStreamedInPlaceAndIntoACache) {
  for (const std::string op : {"Rope", "RopeGrad", "RmsNormRope"}) {
    for_each_rotation(op, [](Problem problem) {
      const Bits wanted = bits_of(check_everywhere(problem));
      EXPECT_TRUE(same_bits(bits_of(problem.run({.streaming = true})), wanted));

      // With the heads innermost, as in a cache, and with gaps.
      const Dims& shape = problem.inputs[0].desc().shape;
      const std::int64_t row = shape[3] + (shape[2] % 2 == 0 ? 0 : 3);
      Tensors outputs = problem.new_outputs();
      outputs[0] = problem.inputs[0].copy({row * shape[1] * shape[2], row, row * shape[1], 1});
      problem.run_into(outputs, {.streaming = shape[1] % 2 == 0});
      EXPECT_TRUE(same_bits(bits_of(outputs), wanted));

      outputs[0] = problem.inputs[0] = problem.inputs[0].copy(outputs[0].desc().strides);
      problem.run_into(outputs, {.streaming = shape[1] % 2 == 0});
      EXPECT_TRUE(same_bits(bits_of(outputs), wanted));
    });
  }
}

TEST(RmsNormRope, RandomCallsHaveTheBitsOfTheirPartsOnAnyRows) {
  int round = 0;
  for_each_rotation("RmsNormRope", [&](Problem problem) {
    GuardedTensor& x = problem.inputs[0] = problem.inputs[0].copy();
    std::vector<double> values = x.values();
    ++round;
    values[round % values.size()] = std::array{1.0, HUGE_VAL, 1e30, double(NAN), 0.0}[round % 5];
    x.fill(values);
    const reference::Settings& all = problem.options;
    Tensors parts =
        Problem{{x, problem.inputs[1]}, {all.epsilon, all.rounding, all.gamma_offset}, "RmsNorm"}
            .run();
    parts[0] =
        Problem{{parts[0], problem.inputs[2], problem.inputs[3]},
                {.rounding = all.rope_rounding, .style = all.style, .rotary_dim = all.rotary_dim},
                "Rope"}
            .run()[0];
    EXPECT_TRUE(same_bits(bits_of(problem.run()), bits_of(parts))) << problem.name();
  });
}

TEST(Rope, TheFunctionsPassEveryOption) {
  const GuardedTensor x = random_tensor({bfloat16, {3, 50}}, 1);
  const GuardedTensor gamma = random_tensor({bfloat16, {50}}, 2);
  const GuardedTensor cos = random_tensor({bfloat16, {3, 20}}, 3);
  const GuardedTensor sin = random_tensor({bfloat16, {3, 20}}, 4);
  const auto misses = [](const Tensor& y, const Problem& problem) {
    return reference::compare(y, problem.expected()[0]).beyond_tolerance;
  };
  reference::Settings options{
      .rounding = Rounding::once, .style = RopeStyle::pairs, .rotary_dim = 40};
  EXPECT_EQ(misses(rope(x, cos, sin, {RopeStyle::pairs, 40, Rounding::once}),
                   {{x, cos, sin}, options, "Rope"}),
            0);
  EXPECT_EQ(
      misses(rope_grad(x, cos, sin, {RopeStyle::pairs, 40}), {{x, cos, sin}, options, "RopeGrad"}),
      0);
  options = {0.5, Rounding::llama, 1};
  options.style = RopeStyle::pairs, options.rotary_dim = 40, options.rope_rounding = Rounding::once;
  EXPECT_EQ(misses(rms_norm_rope(x, gamma, cos, sin,
                                 {0.5, Rounding::llama, 1, RopeStyle::pairs, 40, Rounding::once})
                       .y,
                   {{x, gamma, cos, sin}, options, "RmsNormRope"}),
            0);
}

TEST(Rope, Errors) {
  const auto refuses = [](const Dims& x, const Dims& cos, const std::string& text,
                          const Attributes& attributes = {},
                          ErrorCode code = ErrorCode::invalid_shape) {
    return refused(
        [&] {
          infer("Rope", {{float16, x}, {float32, cos}, {float32, cos}}, attributes);
        },
        code, text);
  };
  EXPECT_TRUE(refuses({2, 7}, {7}, "must be even"));
  EXPECT_TRUE(
      refuses({2, 8}, {3}, "rotary_dim is 3", {{"rotary_dim", 3}}, ErrorCode::invalid_attribute));
  EXPECT_TRUE(refuses({2, 8}, {10}, "at least rotary_dim", {{"rotary_dim", 10}}));
  EXPECT_TRUE(refuses({2, 8}, {2}, "must end in 8 or 4"));
  EXPECT_TRUE(refuses({2, 8}, {8}, "must end in 4 or 2", {{"rotary_dim", 4}}));
  EXPECT_TRUE(refuses({2, 8}, {3, 8}, "must broadcast"));
  EXPECT_TRUE(refuses({1, 8}, {2, 8}, "must broadcast"));
  EXPECT_TRUE(refuses({2, 8}, {1, 2, 8}, "must broadcast"));
  EXPECT_EQ(infer("Rope", {{float16, {-1, 8}}, {float32, {5, -1}}, {float32, {-2}}})[0].shape,
            (Dims{-1, 8}));
}

}  // namespace
}  // namespace normfuse::test
