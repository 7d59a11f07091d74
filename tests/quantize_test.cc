#include <cmath>
#include <numeric>

#include "reference/mappings.h"
#include "support/fail.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

const std::vector kCodeDTypes{int8, float8_e4m3fn, float8_e5m2};
const std::vector<std::string> kFusedOps{"RmsNormQuant", "AddRmsNormQuant", "LayerNormQuant",
                                         "GatedActivationQuant"};
// From the end of the inputs.
enum : std::size_t { kZeroPoint = 1, kFixedScale, kSmooth };

GuardedTensor row_of(DType dtype, const std::vector<double>& values) {
  return GuardedTensor({dtype, {std::ssize(values)}}).fill(values);
}

Problem quantising(const GuardedTensor& x, DType codes = int8, std::int64_t group = 0) {
  return {{x, GuardedTensor(), GuardedTensor(), GuardedTensor()},
          {.codes = codes, .group = group},
          "Quantize"};
}

Problem with(Problem problem, std::size_t from_end, const GuardedTensor& input) {
  problem.inputs[problem.inputs.size() - from_end] = input;
  return problem;
}

// The operator and then Quantize, on that target.
Bits bits_of_parts(const Problem& fused, std::string_view target = {}) {
  const auto calibration = fused.inputs.end() - 3;
  const bool is_rms = fused.op.ends_with("RmsNormQuant");
  Problem part{{fused.inputs.begin(), calibration - (is_rms ? 1 : 0)},
               fused.options,
               fused.op.substr(0, fused.op.rfind("Quant"))};
  part.options.codes = int8;
  part.options.group = 0;
  if (fused.options.rounding == Rounding::once && part.op == "GatedActivation") {
    for (GuardedTensor& input : part.inputs)
      input = GuardedTensor({float32, input.desc().shape}).fill(input.values());
  } else if (fused.options.rounding == Rounding::once) {
    part.options.dtype = float32;
    if (!is_rms) part.options.rounding = Rounding::unfused;
  }
  const Tensors results = part.run({.target = target});
  Problem last = quantising(results[0], fused.options.codes, fused.options.group);
  std::copy(calibration, fused.inputs.end(), last.inputs.begin() + 1);
  Bits bits = bits_of(last.run({.target = target}));
  if (part.op == "AddRmsNorm") bits.push_back(results.back().bits());
  return bits;
}

TEST(Quantize, RoundsToNearestEven) {
  const Tensors out = check_everywhere(quantising(row_of(float32, {127, 0.75, -0.75, 2.5, 3.5})));
  EXPECT_THAT(out[0].values(), ElementsAre(127, 1, -1, 2, 4));
  EXPECT_THAT(out[1].values(), ElementsAre(1));
}

TEST(Quantize, TinyAndBrokenGroupsStayApart) {
  for (const DType codes : kCodeDTypes) {
    const Tensors out = check_everywhere(quantising(
        row_of(float32, {0, -0.0, 1e-40, -1e-40, 1, 1, 1, HUGE_VAL, NAN, 1, 3e38, -1}), codes, 2));
    const double largest = codes == int8 ? 127 : codes == float8_e4m3fn ? 448 : 57344;
    EXPECT_THAT(out[1].values(), ElementsAre(0x1p-126, 0x1p-126, float(1 / largest), IsNan(),
                                             IsNan(), 3e38F / float(largest)));
    const std::vector<double> q = out[0].values();
    EXPECT_THAT(std::vector(q.begin() + 4, q.end()),
                ElementsAre(largest, largest, 0, 0, 0, 0, largest, 0));
    EXPECT_EQ(q[0], 0);
  }
}

TEST(Quantize, AFixedScaleClampsAndTheZeroPointComesBeforeRounding) {
  const GuardedTensor x = row_of(float32, {1, 3, -1e9, HUGE_VAL, NAN});
  const auto fixed = [&](DType codes) {
    return with(quantising(x, codes), kFixedScale, row_of(bfloat16, {2}));
  };
  const Tensors out = check_everywhere(with(fixed(int8), kZeroPoint, row_of(int32, {1})));
  EXPECT_THAT(out[0].values(), ElementsAre(2, 2, -128, 127, 0));
  EXPECT_EQ(out[1].desc().dtype, none);
  EXPECT_THAT(check_everywhere(fixed(float8_e4m3fn))[0].values(),
              ElementsAre(0.5, 1.5, -448, 448, IsNan()));
  EXPECT_THAT(check_everywhere(fixed(float8_e5m2))[0].values(),
              ElementsAre(0.5, 1.5, -57344, 57344, IsNan()));
}

// Each row has its largest value first, and then the float32 numbers around each tie times the
// scale.
TEST(Quantize, QuotientsAtTiesHaveTheBitsOfADivision) {
  std::mt19937 random = seeded_random();
  for (const DType codes : kCodeDTypes) {
    const int last = codes == int8 ? 127 : codes == float8_e4m3fn ? 126 : 123;
    const auto value_of = [&](int code) { return float(reference::exact_value(codes, code)); };
    std::vector<double> values;
    int wrong_by_reciprocal = 0;
    constexpr int kRows = 100;
    for (int row = 0; row < kRows; ++row) {
      const float largest = std::ldexp(1 + float(random() >> 9) * 0x1p-23F, 2 * row - kRows);
      const float scale = largest / value_of(last);
      values.push_back(largest);
      for (int code = 0; code < last; ++code) {
        const float tie = (value_of(code) + value_of(code + 1)) / 2;
        const float near = tie * scale;
        for (const float v : {std::nextafter(near, 0.0F), near, std::nextafter(near, largest)}) {
          values.push_back(row % 2 == 0 ? v : -v);
          wrong_by_reciprocal += int((v / scale <=> tie) != (v * (1 / scale) <=> tie));
        }
      }
    }
    EXPECT_GT(wrong_by_reciprocal, 1000);
    check_everywhere(
        quantising(GuardedTensor({float32, {kRows, 1 + 3 * last}}).fill(values), codes));
  }
}

// A row for each significand of the largest value, with all values from a 512th of it up to it.
TEST(Quantize, EveryPairOf16BitValuesHasTheCodeOfADivision) {
  for (const DType dtype : kHalfTypes) {
    const std::int64_t rows = dtype == float16 ? 1024 : 128;
    const std::int64_t cols = 9 * rows;
    Tensor x(dtype, {rows, cols});
    auto* bits = static_cast<std::uint16_t*>(x.data());
    for (std::int64_t i = 0; i < rows * cols; ++i) bits[i] = 0x4000 + i / cols - i % cols;
    const Tensor wide = cast(x, float32);
    const std::span<const float> v = wide.values<float>();
    std::vector<std::int8_t> wanted(v.size());
    for (std::size_t i = 0; i < v.size(); ++i)
      wanted[i] = std::int8_t(std::rint(v[i] / (v[i / cols * cols] / 127)));
    for_each_target([&](const PlanOptions& how) {
      std::vector<std::int8_t> q(v.size());
      Plan("Quantize", {x.desc()}, {{int8, x.shape()}, {}}, {}, how)
          .run({x.data()}, {q.data(), nullptr});
      EXPECT_TRUE(q == wanted);
    });
  }
}

TEST(Quantize, TheLargestIsFoundInEveryColumn) {
  for (const DType dtype : kFloatTypes) {
    for (const std::int64_t cols : {1, 15, 16, 33, 64, 65, 95, 96, 97, 130, 161}) {
      std::vector<double> diagonal(cols + 1, 1);
      diagonal[0] = -254;
      const Tensors out =
          check_everywhere(quantising(GuardedTensor({dtype, {cols, cols}}).fill(diagonal)));
      EXPECT_THAT(out[1].values(), Each(2));
    }
  }
}

TEST(Quantize, EveryKindOfCalibration) {
  for (const DType dtype : kFloatTypes) {
    for (const DType codes : kCodeDTypes) {
      const Problem plain = quantising(random_tensor({dtype, {2, 3, 150}}, 1), codes);
      for (const TensorDesc& factor :
           {TensorDesc{float32, {}}, TensorDesc{float16, {1}}, TensorDesc{float32, {150}},
            TensorDesc{bfloat16, {1, 150}}, TensorDesc{float32, {150}, {-2}}}) {
        const Problem smoothed = with(plain, kSmooth, random_tensor(factor, 2));
        check_everywhere(smoothed);
        const Problem fixed = with(smoothed, kFixedScale, random_tensor(factor, 3, 0.05));
        check_everywhere(fixed);
        if (codes != int8) continue;
        check_everywhere(with(fixed, kZeroPoint, random_tensor({int8, {150}}, 4, 20)));
        check_everywhere(with(fixed, kZeroPoint, random_tensor({float16, {}}, 4, 20)));
      }
    }
  }
}

TEST(QuantisedNorms, KnownValues) {
  const auto norm = [](const GuardedTensor& x, double gamma, const reference::Settings& options) {
    Problem problem = random_problem("RmsNormQuant", x.desc().dtype, x.desc().shape, options);
    problem.inputs[0] = x;
    problem.inputs[1].fill({gamma});
    return problem;
  };
  for (const auto& [codes, code] : {std::pair(float8_e5m2, 1024), {float8_e4m3fn, 448}}) {
    const Problem large = norm(row_of(float16, {1, 1}), 1024, {.codes = codes});
    EXPECT_THAT(check_everywhere(with(large, kFixedScale, row_of(float32, {1})))[0].values(),
                Each(code));
  }
  Problem problem = norm(row_of(bfloat16, {5, 9, 11, 1}), 1, {.codes = float8_e4m3fn});
  EXPECT_THAT(check_everywhere(problem)[0].values(), ElementsAre(208, 384, 448, 40));
  problem.options.rounding = Rounding::once;
  EXPECT_THAT(check_everywhere(problem)[0].values(), ElementsAre(208, 352, 448, 40));
}

TEST(QuantisedNorms, EqualTheirPartsOnEveryTargetModeAndKindOfStore) {
  std::int64_t turn = 0;
  for (const std::string& op : kFusedOps) {
    for (const DType dtype : kFloatTypes) {
      for (const Rounding rounding : kRoundings) {
        if (rounding == Rounding::llama && !op.ends_with("RmsNormQuant")) continue;
        const std::int64_t width = std::array{7, 32, 128, 209}[++turn % 4];
        const reference::Settings options{.rounding = rounding,
                                          .codes = kCodeDTypes[turn % 7 % 3],
                                          .group = turn % 5 < 2 ? width : 0};
        Problem problem = random_problem(op, dtype, {2, 5, 3 * width}, options);
        if (turn % 5 > 2) {
          problem = with(problem, turn % 5 == 3 ? kSmooth : kFixedScale,
                         random_tensor({dtype, {3 * width}}, 9, 0.1));
        }
        // Two rows take the slow path.
        std::vector<double> x = problem.inputs[0].values();
        x[3 * width] = HUGE_VAL;
        x.back() = dtype == float16 ? NAN : 1e30;
        problem.inputs[0].fill(x);
        check_everywhere(problem);
        for_each_variant([&](PlanOptions how) {
          how.streaming = true;
          EXPECT_TRUE(same_bits(bits_of(problem.run(how)), bits_of_parts(problem, how.target)))
              << problem.name();
        });
      }
    }
  }
}

TEST(QuantisedNorms, RowsAndGroupsMayOutgrowTheStage) {
  for (const std::string& op : kFusedOps) {
    for (const std::int64_t group : {0, 100, 35000}) {
      const Rounding rounding = group == 100 ? Rounding::unfused : Rounding::once;
      const Problem problem =
          with(random_problem(op, bfloat16, {2, 70000}, {.rounding = rounding, .group = group}),
               kSmooth, random_tensor({float16, {70000}}, 1));
      const Tensors out = problem.run();
      EXPECT_TRUE(accurate(out, problem.expected())) << problem.name();
      EXPECT_TRUE(same_bits(bits_of(out), bits_of_parts(problem)));
      for (const TilingMode mode : {TilingMode::split_d, TilingMode::multi_n})
        EXPECT_TRUE(same_bits(bits_of(problem.run({mode, true, "", 2})), bits_of(out)));
    }
  }
}

TEST(QuantisedNorms, TheSumMayReplaceAnAddendOrBeLeftOut) {
  for (const std::int64_t cols : {300, 40000}) {
    for (const Rounding rounding : {Rounding::unfused, Rounding::once}) {
      const Problem problem =
          random_problem("AddRmsNormQuant", float16, {3, cols}, {.rounding = rounding});
      const Bits wanted = bits_of(problem.run());
      Tensors out = problem.new_outputs();
      out[1] = out[2] = GuardedTensor();
      problem.run_into(out, {.streaming = true});
      EXPECT_TRUE(same_bits({out[0].bits()}, {wanted[0]}));
      out = problem.new_outputs();
      out[2] = problem.inputs[1];
      problem.run_into(out);
      EXPECT_TRUE(same_bits(bits_of(out), wanted));
    }
  }
}

TEST(QuantisedNorms, BetaViewsAndRowsOfSeveralAxes) {
  std::mt19937 random = seeded_random();
  for (const DType dtype : kFloatTypes) {
    for (const Rounding rounding : kRoundings) {
      Problem problem = random_problem("AddRmsNormQuant", dtype, {4, 3, 5, 66},
                                       {.rounding = rounding, .axes = 2});
      problem.inputs[3] = random_tensor({float32, {5, 66}}, 1);
      problem = with(problem, kSmooth, random_tensor({dtype, {66}}, 2));
      const Bits wanted = bits_of(check_everywhere(problem));
      for (GuardedTensor& input : problem.inputs)
        input = input.copy(random_strides(input.desc().shape, random));
      Tensors out = problem.new_outputs();
      out[0] = out[0].copy({400, 1600, 66, 1});
      out[1] = out[1].copy({-21, 7, 1, 1});
      problem.run_into(out);
      EXPECT_TRUE(same_bits(bits_of(out), wanted));
    }
  }
}

TEST(Quantize, TypedFunctionsPassEverything) {
  const GuardedTensor x = random_tensor({bfloat16, {3, 8}}, 1);
  const GuardedTensor w = random_tensor({bfloat16, {8}}, 2);
  const GuardedTensor no;
  const auto expect = [](const auto& result, const Problem& problem) {
    const Tensors wanted = problem.run();
    EXPECT_EQ(reference::read_exactly(result.q), reference::read_exactly(wanted[0]));
    EXPECT_EQ(reference::read_exactly(result.scale), reference::read_exactly(wanted[1]));
  };
  const Rounding once = Rounding::once;
  const reference::Settings all{
      .epsilon = 0.5, .rounding = once, .gamma_offset = 1, .codes = float8_e5m2, .group = 4};
  expect(quantize(x, {}, {w, w, w}), {{x, w, w, w}, {}, "Quantize"});
  expect(rms_norm_quant(x, w, w, {0.5, once, 1, 1, float8_e5m2, 4}, {w}),
         {{x, w, w, w, no, no}, all, "RmsNormQuant"});
  expect(layer_norm_quant(x, w, w, {0.5, once, 1, 1, float8_e5m2, 4}),
         {{x, w, w}, all, "LayerNormQuant"});
  expect(add_rms_norm_quant(x, x, w), {{x, x, w}, {}, "AddRmsNormQuant"});
  expect(gated_activation_quant(x, x, {Activation::gelu, once}),
         {{x, x}, {.rounding = once, .activation = Activation::gelu}, "GatedActivationQuant"});
}

TEST(Quantize, RefusesWhatItWouldIgnore) {
  const GuardedTensor x({float16, {3, 8}});
  const GuardedTensor one({float32, {}});
  const auto refuses = [&](const QuantizeOptions& options, const Calibration& calibration,
                           ErrorCode code, const char* text) {
    EXPECT_TRUE(refused([&] { quantize(x, options, calibration); }, code, text));
  };
  using enum ErrorCode;
  refuses({.group = 3}, {}, invalid_attribute, "group is 3, but must divide the last axis, 8");
  refuses({.group = 4}, {.fixed_scale = one}, invalid_attribute, "a fixed scale has no groups");
  refuses({}, {.zero_point = one}, missing_argument, "needs fixed_scale");
  refuses({float8_e5m2}, {{}, one, one}, invalid_attribute, "must be int8 with a zero point");
  refuses({uint8}, {}, invalid_attribute, "float8_e4m3fn");
  refuses({}, {.fixed_scale = GuardedTensor({float32, {3, 1}})}, invalid_shape,
          "one per column: [8]");
  const GuardedTensor q({int8, {3, 8}});
  EXPECT_TRUE(refused(
      [&] {
        call_into("Quantize", {x, {}, one}, {q, GuardedTensor({float32, {3, 1}})});
      },
      invalid_argument, "scale is given, but there is none with fixed_scale"));
  EXPECT_TRUE(q.untouched());
  EXPECT_TRUE(refused(
      [&] {
        rms_norm(GuardedTensor({float8_e4m3fn, {8}}));
      },
      invalid_dtype, "x has dtype float8_e4m3fn"));
  EXPECT_EQ(quantize(GuardedTensor({float16, {0, 8}}), {.group = 2}).scale.shape(), (Dims{0, 4}));
}

}  // namespace
}  // namespace normfuse::test
