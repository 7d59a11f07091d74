// Bad calls: the code, the message, and that nothing is written.
#include <cmath>

#include "support/problem.h"

namespace normfuse::test {
namespace {

class Errors : public testing::Test {
 protected:
  // Also puts the arguments right again.
  testing::AssertionResult refuses(ErrorCode code, const std::string& text,
                                   const Attributes& attributes = {}) {
    const auto result =
        refused([&] { call_into("AddRmsNormCast", in_, out_, attributes); }, code, text);
    for (const GuardedTensor& output : outputs_) EXPECT_TRUE(output.untouched());
    in_ = {problem_.inputs.begin(), problem_.inputs.end()};
    out_ = {outputs_.begin(), outputs_.end()};
    return result;
  }

  void run(const PlanOptions& how, const Context& context) {
    problem_.plan({}, how).run({in_[0].data, in_[1].data, in_[2].data},
                               {out_[0].data, out_[1].data, out_[2].data, out_[3].data}, context);
  }

  const Problem problem_ = random_problem(DType::float16, 8, 64);
  const Tensors outputs_ = problem_.new_outputs();
  std::vector<ConstTensorView> in_{problem_.inputs.begin(), problem_.inputs.end()};
  std::vector<TensorView> out_{outputs_.begin(), outputs_.end()};
};

TEST_F(Errors, DTypes) {
  const ErrorCode code = ErrorCode::invalid_dtype;
  in_[0].desc.dtype = DType::float32;
  EXPECT_TRUE(
      refuses(code, "AddRmsNormCast: x1 has dtype float32, but must have float16 or bfloat16"));
  in_[1].desc.dtype = DType::bfloat16;
  EXPECT_TRUE(refuses(code, "x2 has dtype bfloat16, but must have float16 (as x1)"));
  in_[2].desc.dtype = DType::bfloat16;
  EXPECT_TRUE(refuses(code, "gamma has dtype bfloat16, but must have float16 (as x1) or float32"));
  out_[kOutY1].desc.dtype = DType::float16;
  EXPECT_TRUE(refuses(code, "y1 has dtype float16, but must have float32"));
}

TEST_F(Errors, Shapes) {
  const ErrorCode code = ErrorCode::invalid_shape;
  in_[2].desc.shape = {32};
  EXPECT_TRUE(refuses(code, "AddRmsNormCast: gamma has shape [32], but x1 [8, 64] ends in [64]"));
  in_[2].desc.shape = {1, 8, 64};
  EXPECT_TRUE(refuses(code, "has fewer axes"));
  in_[2].desc.shape = {};
  EXPECT_TRUE(refuses(code, "gamma has shape [], but must have rank 1 to 8"));
  in_[1].desc.shape = {1, 64};
  EXPECT_TRUE(refuses(code, "x2 has shape [1, 64], but x1 has [8, 64]"));
  out_[kOutRstd].desc.shape = {8, 64};
  EXPECT_TRUE(refuses(code, "rstd has shape [8, 64], but must have [8, 1]"));
  in_[0].desc.shape = in_[1].desc.shape = {8, 0};
  in_[2].desc.shape = {0};
  EXPECT_TRUE(refuses(code, "must not be empty"));
}

TEST_F(Errors, Sizes) {
  const ErrorCode code = ErrorCode::invalid_shape;
  in_[0].desc.shape = {-1, 64};
  EXPECT_TRUE(refuses(code, "x1 has shape [-1, 64], but a length must be 0 to 2147483647"));
  in_[0].desc.shape = {kMaxLength + 1, 64};
  EXPECT_TRUE(refuses(code, "a length must be"));
  in_[0].desc.shape = {0, kMaxLength, kMaxLength, 64};
  EXPECT_TRUE(refuses(code, "below 2^63"));
  EXPECT_TRUE(refused([] { Dims{1, 1, 1, 1, 1, 1, 1, 1, 1}; }, code, "rank 9, but the most is 8"));
}

TEST_F(Errors, Layouts) {
  const ErrorCode code = ErrorCode::invalid_layout;
  in_[0].desc.strides = {1};
  EXPECT_TRUE(refuses(code, "x1 has strides [1]"));
  for (const std::int64_t stride : {INT64_MAX, INT64_MIN, INT64_MAX / 20}) {
    in_[0].desc.strides = {stride, 1};
    EXPECT_TRUE(refuses(code, "must span less than"));
  }
  for (const Dims& strides : {Dims{1, 8}, Dims{63, 1}, Dims{0, 1}, Dims{-63, 1}, Dims{64, -1}}) {
    out_[kOutY2].desc.strides = strides;
    EXPECT_TRUE(refuses(code, "must have dense rows that do not overlap"));
  }
  out_[kOutRstd].desc.strides = {0, 1};
  EXPECT_TRUE(refuses(code, "rstd has shape [8, 1] and strides [0, 1]"));
  out_[kOutY1].data = static_cast<char*>(out_[kOutY1].data) - 2;
  EXPECT_TRUE(refuses(code, "y1 has an address of 2 modulo 4"));
}

TEST_F(Errors, FormatsAndDevices) {
  in_[0].desc.format = Format::nc1hwc0;
  EXPECT_TRUE(refuses(ErrorCode::invalid_format, "NC1HWC0, but must have ND; only TransData"));
  out_[kOutX].desc.device = {DeviceKind::cuda, 99};
  EXPECT_TRUE(refuses(ErrorCode::unsupported, "x is on cuda:99"));
}

TEST_F(Errors, MissingAndExtraTensors) {
  const ErrorCode code = ErrorCode::missing_argument;
  in_[1].data = nullptr;
  EXPECT_TRUE(refuses(code, "x2 has null data"));
  out_[kOutRstd].data = nullptr;
  EXPECT_TRUE(refuses(code, "rstd has null data"));
  in_[2] = {};
  EXPECT_TRUE(refuses(code, "gamma has no dtype, but is required"));
  in_.pop_back();
  EXPECT_TRUE(refuses(code, "got 2 inputs, but it has 3: x1, x2 and gamma"));
  out_.push_back(out_[0]);
  EXPECT_TRUE(refuses(ErrorCode::invalid_argument, "got 5 outputs"));
  out_.clear();
  EXPECT_TRUE(refuses(ErrorCode::invalid_argument, "0 outputs"));
  in_.resize(40);
  EXPECT_TRUE(refuses(ErrorCode::invalid_argument, "a list of 40 tensors"));
}

TEST_F(Errors, Attributes) {
  const ErrorCode code = ErrorCode::invalid_attribute;
  EXPECT_TRUE(refuses(code, "epsilon is -1e-06, but must be at least 0", {{"epsilon", -1e-6}}));
  for (const double value : {std::nan(""), HUGE_VAL, 1e39}) {
    EXPECT_TRUE(refuses(code, "must be finite in float32", {{"epsilon", value}}));
    EXPECT_TRUE(refuses(code, "must be finite in float32", {{"gamma_offset", value}}));
  }
  EXPECT_TRUE(refuses(code, "must not vanish in float32", {{"epsilon", 1e-46}}));
  EXPECT_TRUE(refuses(code, "is \"1e-5\" (string), but must be a float", {{"epsilon", "1e-5"}}));
  EXPECT_TRUE(refuses(code, "is true (bool), but must be a float", {{"epsilon", true}}));
  EXPECT_TRUE(refuses(code, "must be unfused, llama or once", {{"rounding", "twice"}}));
  EXPECT_TRUE(refuses(code, "\"eps\"; the attributes are epsilon, rounding and gamma_offset",
                      {{"eps", 1}}));
  EXPECT_TRUE(refuses(code, "given twice", {{"epsilon", 1}, {"epsilon", 2}}));
}

TEST(FamilyErrors, ArgumentsThatDisagree) {
  const auto refuses = [](const char* op, ListView<TensorDesc> inputs, const Attributes& attributes,
                          ErrorCode code, const char* text) {
    return refused([&] { Plan(op, inputs, {}, attributes).tiling(); }, code, text);
  };
  const TensorDesc x{DType::float16, {2, 3, 4}};
  const TensorDesc row{DType::float16, {4}};
  const TensorDesc rows{DType::float16, {3, 4}};
  const TensorDesc statistic{DType::float32, {2, 3, 1}};
  const ErrorCode shape = ErrorCode::invalid_shape;
  const ErrorCode attribute = ErrorCode::invalid_attribute;
  EXPECT_TRUE(refuses("RmsNorm", {x, rows}, {{"axes", 3}}, shape, "rank 3 to agree with axes"));
  EXPECT_TRUE(refuses("RmsNorm", {x, {}}, {{"axes", 4}}, shape, "too few axes"));
  EXPECT_TRUE(refuses("RmsNorm", {x, {}}, {{"axes", 0}}, attribute, "at least 1"));
  EXPECT_TRUE(refuses("RmsNorm", {x, {}}, {{"gamma_offset", 1}}, attribute, "there is no gamma"));
  EXPECT_TRUE(refuses("RmsNorm", {{DType::float16, {2, 0}}, {}}, {}, shape, "must not be empty"));
  EXPECT_TRUE(
      refuses("RmsNorm", {x, {DType::none, {4}}}, {}, ErrorCode::missing_argument, "shape"));
  EXPECT_TRUE(refuses("LayerNorm", {x, row, rows}, {}, shape, "beta has shape [3, 4], but must"));
  EXPECT_TRUE(refuses("AddLayerNorm", {x, x, row, row, rows}, {}, shape, "or of one row"));
  EXPECT_TRUE(refuses("AddLayerNorm", {x, x, row, row, {}}, {{"rounding", Rounding::llama}},
                      attribute, "must be unfused or once"));
  EXPECT_TRUE(refuses("RmsNormGrad", {x, x, statistic, rows, {}}, {}, shape,
                      "rstd has shape [2, 3, 1], but must have [2, 1, 1]"));
  EXPECT_TRUE(refuses("RmsNormGrad", {x, {DType::int8, x.shape}, statistic, {}, {}}, {},
                      ErrorCode::invalid_dtype, "x has dtype int8"));

  const GuardedTensor data(x);
  EXPECT_TRUE(refused(
      [&] {
        rms_norm(data, {data.data(), {}});
      },
      ErrorCode::invalid_argument, "gamma has data, but was left out"));
}

TEST_F(Errors, PlanOptionsAndContext) {
  EXPECT_TRUE(
      refused([] { infer("AddRMSNormCast", {}); }, ErrorCode::unknown_operator, "AddRmsNormCast"));
  EXPECT_TRUE(refused([&] { run({.target = "mmx"}, {}); }, ErrorCode::unsupported, "scalar"));
  EXPECT_TRUE(refused([&] { run({.threads = -1}, {}); }, ErrorCode::invalid_argument, "threads"));
  EXPECT_TRUE(refused([&] { run({.mode = TilingMode{5}}, {}); }, ErrorCode::invalid_argument,
                      "tiling mode"));
  EXPECT_TRUE(refused([&] { run({}, {.stream = this}); }, ErrorCode::invalid_argument, "stream"));

  alignas(8) std::array<std::byte, 24> room{};
  const PlanOptions split{.mode = TilingMode::split_d};
  EXPECT_TRUE(refused([&] { run(split, {std::span(room).first(7)}); }, ErrorCode::invalid_workspace,
                      "has 7 bytes, but needs 16"));
  EXPECT_TRUE(refused([&] { run(split, {std::span(room).subspan(4)}); },
                      ErrorCode::invalid_workspace, "aligned to 8"));
  for (const GuardedTensor& output : outputs_) EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace normfuse::test
