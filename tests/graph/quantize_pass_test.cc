#include "support/graphs.h"

namespace normfuse::test {
namespace {

using enum DType;

Scene quantised_after(const std::string& op, const Attributes& attributes = {}) {
  Scene s;
  std::vector<Source> inputs{s.input("x", bfloat16)};
  if (op == "AddRmsNorm" || op == "GatedActivation")
    inputs.emplace_back(s.input("other", bfloat16));
  if (op != "GatedActivation") inputs.emplace_back(s.constant("gamma", bfloat16));
  if (op == "LayerNorm") inputs.emplace_back(s.constant("beta", bfloat16));
  s.node("part", op, inputs, attributes);
  s.output(
      s.node("codes", "Quantize", {"part", {}, {}, {}}, {{"dtype", float8_e4m3fn}, {"group", 35}}));
  s.output({"codes", "scale"});
  return s;
}

TEST(FuseQuantize, TakesEachOperatorWhoseRoundingItHas) {
  const Attributes once{{"rounding", "once"}};
  const std::vector<std::pair<std::string, Attributes>> cases{
      {"RmsNorm", once},
      {"RmsNorm", {{"rounding", "llama"}, {"epsilon", 0.5}, {"gamma_offset", 1}}},
      {"RmsNorm", {{"dtype", float32}}},
      {"LayerNorm", {}},
      {"LayerNorm", {{"dtype", float32}}},
      {"AddRmsNorm", {{"rounding", "once"}, {"dtype", float32}}},
      {"GatedActivation", {{"activation", "gelu"}}}};
  for (const auto& [op, attributes] : cases)
    expect_rewrite(quantised_after(op, attributes), Pass::fuse_quantize, {op + "Quant"});
  const auto expect_other_bits = [](const Scene& scene) {
    expect_refusal(scene, Pass::fuse_quantize, "no rounding");
  };
  expect_other_bits(quantised_after("GatedActivation", once));
  expect_other_bits(quantised_after("AddRmsNorm", once));
  expect_other_bits(quantised_after("AddRmsNorm", {{"dtype", float32}}));
  expect_other_bits(quantised_after("LayerNorm", {{"dtype", float16}}));
}

TEST(FuseQuantize, LeavesWhatOthersRead) {
  for (const std::string port : {"y", "rstd"}) {
    Scene s = quantised_after("RmsNorm");
    s.output({"part", port});
    expect_refusal(s, Pass::fuse_quantize, "reads");
  }
}

TEST(FuseQuantize, FollowsTheAddAndKeepsItsSum) {
  Scene s;
  s.node("sum", "Add", {s.input("x1", float16, {70}), s.input("x2", float16, {70})});
  s.output(s.node("early", "Mul", {"sum", "sum"}));
  s.node("norm", "RmsNorm", {"sum", s.constant("gamma", float16)});
  s.output(s.node("codes", "Quantize", {"norm", {}, s.constant("fixed", float32), {}}));
  EXPECT_EQ(ops_of(s.schedule()), (Names{"AddRmsNormQuant", "Mul"}));
  EXPECT_EQ(s.run(), s.expected());

  s.node("other", "AddRmsNorm", {"x1", "x2", "gamma"});
  s.output(s.node("circular", "Quantize", {"other", {"other", "x"}, {}, {}}));
  EXPECT_THAT(ops_of(s.schedule()), testing::Contains("Quantize"));
  EXPECT_EQ(s.run(), s.expected());

  s.graph.output({"codes", "scale"});
  EXPECT_TRUE(refused([&] { s.schedule(); }, ErrorCode::invalid_graph,
                      "scale is read, but there is none with fixed_scale"));
}

}  // namespace
}  // namespace normfuse::test
