// The passes that are no part of the cast optimiser.
#include "support/graphs.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::HasSubstr;

struct AddAndNorm {
  DType dtype = bfloat16;
  DType second_dtype = dtype;
  Dims second_shape{3, 70};
  Attributes add{};
  Attributes norm{};
  std::string op = "RmsNorm";
  bool has_last_weight = true;

  Scene scene() const {
    Scene s;
    s.node("sum", "Add", {s.input("a", dtype), s.input("b", second_dtype, second_shape)}, add);
    std::vector<Source> inputs{"sum", s.constant("gamma", float32)};
    if (op == "LayerNorm") inputs.emplace_back(s.constant("beta", float32));
    if (!has_last_weight) inputs.back() = {};
    s.node("norm", op, inputs, norm);
    return s;
  }

  Scene with_output() const {
    Scene s = scene();
    s.output("norm");
    return s;
  }
};

TEST(Fusion, AddRmsNormAndCastBecomeOneInEveryRounding) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    const Attributes norm{
        {"rounding", rounding}, {"epsilon", 0.25}, {"gamma_offset", 1}, {"axes", 1}};
    Scene s = AddAndNorm{.dtype = dtype, .norm = norm}.scene();
    s.output(s.cast("wide", "norm", float32));
    expect_rewrite(s, Pass::fuse_norms, {"AddRmsNormCast"});
    for (const Source& kept : {Source("norm"), Source("norm", "rstd"), Source("sum")})
      s.output(kept);
    expect_rewrite(s, Pass::fuse_norms, {"AddRmsNormCast"});
    EXPECT_EQ(s.schedule().nodes.back().absorbed, (Names{"sum", "wide"}));
  });
}

TEST(Fusion, AddAndANormBecomeOne) {
  for (const DType dtype : kFloatTypes) {
    expect_rewrite(AddAndNorm{.dtype = dtype}.with_output(), Pass::fuse_norms, {"AddRmsNorm"});
    Scene s = AddAndNorm{.dtype = dtype, .op = "LayerNorm"}.with_output();
    s.output({"norm", "mean"});
    s.output({"norm", "rstd"});
    expect_rewrite(s, Pass::fuse_norms, {"AddLayerNorm"});
  }
}

TEST(Fusion, AFloat32ResidualTakesA16BitUpdateAndGives16Bits) {
  for (const std::string op : {"RmsNorm", "LayerNorm"}) {
    Scene s = AddAndNorm{.dtype = float32, .second_dtype = bfloat16, .op = op}.scene();
    s.output("sum");
    s.output(s.cast("narrow", "norm", bfloat16));
    EXPECT_EQ(ops_of(s.schedule()), Names{"Add" + op});
    EXPECT_TRUE(s.run({}) == s.expected());
  }
}

Scene norm_and_rope(DType dtype, const Attributes& norm, const Attributes& rope = {},
                    const Dims& weights = {70}) {
  Scene s;
  s.node("norm", "RmsNorm", {s.input("x", dtype), s.constant("gamma", dtype, weights)}, norm);
  s.output(s.node("y", "Rope",
                  {"norm", s.input("cos", float32, {3, 35}), s.input("sin", float32, {3, 35})},
                  rope));
  return s;
}

TEST(Fusion, RmsNormAndRopeBecomeOne) {
  for_each_arithmetic([](DType dtype, Rounding rounding) {
    Scene s = norm_and_rope(
        dtype, {{"rounding", rounding}, {"gamma_offset", 1}, {"axes", 1}},
        {{"style", "pairs"}, {"rounding", rounding == Rounding::llama ? "once" : "unfused"}});
    expect_rewrite(s, Pass::fuse_norms, {"RmsNormRope"});
    s.output({"norm", "rstd"});
    expect_rewrite(s, Pass::fuse_norms, {"RmsNormRope"});
    s.output("norm");
    expect_refusal(s, Pass::fuse_norms, "something else reads");
  });
  expect_refusal(norm_and_rope(float16, {{"dtype", float32}}), Pass::fuse_norms,
                 "changes the dtype");
  expect_refusal(norm_and_rope(float16, {}, {}, {3, 70}), Pass::fuse_norms,
                 "more than the last axis");

  Scene s;
  s.node("norm", "RmsNorm", {s.input("x", float32, {3, 2})});
  s.output(s.node("y", "Rope", {"norm", {"norm", "rstd"}, {"norm", "rstd"}}));
  expect_refusal(s, Pass::fuse_norms, "the angles may depend on rstd");
}

TEST(Fusion, AnEarlierReaderOfTheSumRunsAfterTheFusedNode) {
  Scene s;
  s.node("sum", "Add", {s.input("a", float16), s.input("b", float16)});
  s.output(s.node("square", "Mul", {"sum", "sum"}));
  s.output(s.node("norm", "RmsNorm", {"sum", s.cast("gamma", s.constant("g", float32), float16)}));
  expect_rewrite(s, Pass::fuse_norms, {"Cast", "AddRmsNorm", "Mul"});
}

TEST(Fusion, IsRefusedWhereItWouldChangeTheResult) {
  const auto refuses = [](const AddAndNorm& graph, const std::string& reason) {
    expect_refusal(graph.with_output(), Pass::fuse_norms, reason);
  };
  refuses({.add = {{"alpha", 2}}}, "alpha is 2");
  refuses({.second_dtype = float16, .add = {{"dtype", float16}}}, "into float16, not float32");
  refuses({.add = {{"dtype", float32}}}, "into float32, not bfloat16");
  refuses({.second_shape = {70}}, "broadcasts [3, 70] with [70]");
  refuses({.second_shape = {1, 70}}, "broadcasts");
  refuses({.has_last_weight = false}, "needs gamma");
  refuses({.op = "LayerNorm", .has_last_weight = false}, "needs beta");
}

TEST(Fusion, TakesOnlyTheRoundedResultToFloat32) {
  Scene once;
  once.node("norm", "AddRmsNorm",
            {once.input("a", float16), once.input("b", float16), once.constant("g", float16)},
            {{"rounding", "once"}});
  once.output(once.cast("wide", "norm", float32));
  expect_refusal(once, Pass::fuse_norms, "`once`");

  Scene others = AddAndNorm().scene();
  others.output(others.cast("wide sum", "sum", float32));
  others.output(others.cast("double", "norm", float64));
  expect_rewrite(others, Pass::fuse_norms, {"AddRmsNorm", "Cast", "Cast"});
}

TEST(Fusion, MakesNoCycleThroughTheWeights) {
  Scene s;
  s.node("first", "Add", {s.input("a", float16, {70}), s.input("b", float16, {70})});
  s.node("second", "Add", {"b", "b"});
  s.output(s.node("norm 1", "RmsNorm", {"first", "second"}));
  s.output(s.node("norm 2", "RmsNorm", {"second", "first"}));
  expect_rewrite(s, Pass::fuse_norms, {"Add", "AddRmsNorm", "RmsNorm"});
  EXPECT_THAT(to_string(s.schedule()), HasSubstr("the weights may depend on the sum"));
}

TEST(Fusion, AHiddenBroadcastIsFoundWhenTheShapesArrive) {
  const auto scene = [](const Dims& second, const Dims& declared) {
    Scene s;
    s.input("a", random_tensor({float16, {3, 70}}, 1), declared);
    s.input("b", random_tensor({float16, second}, 2), declared);
    s.output(
        s.node("norm", "RmsNorm", {s.node("sum", "Add", {"a", "b"}), s.constant("g", float16)}));
    return s;
  };
  for (const Dims& declared : {Dims{kUnknownLength, 70}, Dims{kUnknownRank}}) {
    const Scene alike = scene({3, 70}, declared);
    const Scene broadcast = scene({1, 70}, declared);
    const CompiledGraph compiled(alike.graph);
    EXPECT_THAT(to_string(compiled.schedule()), HasSubstr("AddRmsNorm, if the shapes agree"));
    expect_rewrite(alike, Pass::fuse_norms, {"AddRmsNorm"});
    expect_refusal(broadcast, Pass::fuse_norms, "broadcasts");
    for (const Scene* s : {&alike, &broadcast, &alike})
      EXPECT_TRUE(results_of(compiled.run(s->feeds)) == s->expected());
  }
}

TEST(DeadNodes, GoWithAllThatOnlyTheyRead) {
  Scene s = AddAndNorm().scene();
  s.cast("unread", "norm", float32);
  s.input("unused", float16);
  s.output("sum");
  expect_rewrite(s, Pass::dead_nodes, {"Add"});
  EXPECT_EQ(s.schedule(only({Pass::dead_nodes})).rewrites.size(), 3) << "gamma, norm and unread";
  EXPECT_EQ(ops_of(s.schedule(only({}))), (Names{"Add", "RmsNorm", "Cast"}));

  Scene statistic = AddAndNorm().scene();
  statistic.output({"norm", "rstd"});
  EXPECT_EQ(ops_of(statistic.schedule(only({Pass::dead_nodes}))), (Names{"Add", "RmsNorm"}));
}

Scene trans_data_pair(const TensorDesc& start, const Attributes& there, const Attributes& back) {
  Scene s;
  s.node("there", "TransData", {s.input("x", random_tensor(start, 1))}, there);
  s.output(
      s.node("y", "Cast", {s.node("back", "TransData", {"there"}, back)}, {{"dtype", float32}}));
  return s;
}

TEST(TransDataPairs, GoIfTheyReturnToAPlainFormat) {
  for (const Format format : {Format::nchw, Format::nhwc}) {
    Scene s = trans_data_pair({float16, {2, 7, 3, 7}, {}, format}, {{"format", Format::nc1hwc0}},
                              {{"format", format}, {"channels", 7}});
    expect_rewrite(s, Pass::trans_data_pairs, {"Cast"});
    s.output("there");
    expect_rewrite(s, Pass::trans_data_pairs, {"TransData", "Cast"});
  }
}

TEST(TransDataPairs, StayIfTheyChangeSomething) {
  const TensorDesc image{float16, {2, 7, 3, 7}, {}, Format::nchw};
  const Attributes to_blocks{{"format", Format::nc1hwc0}};
  expect_refusal(trans_data_pair(image, to_blocks, {{"format", Format::nchw}, {"channels", 5}}),
                 Pass::trans_data_pairs, "turns [2, 7, 3, 7] into [2, 5, 3, 7]");
  expect_refusal(trans_data_pair({float16, {2, 1, 3, 7, 16}, {}, Format::nc1hwc0},
                                 {{"format", Format::nchw}, {"channels", 7}}, to_blocks),
                 Pass::trans_data_pairs, "padding");
  const Scene onward = trans_data_pair({float16, {2, 7, 7, 7}, {}, Format::nchw}, to_blocks,
                                       {{"format", Format::nhwc}, {"channels", 7}});
  EXPECT_EQ(ops_of(onward.schedule()), (Names{"TransData", "TransData", "Cast"}));
}

}  // namespace
}  // namespace normfuse::test
