// GE's graphs, as a client builds and runs them.
#include <cmath>
#include <cstring>
#include <mutex>

#include "cann/ge_client.h"
#include "cann/ge_operators.h"

namespace ge::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

TEST_F(Ge, ShapesAndTensors) {
  EXPECT_EQ(Shape({16, 64}).GetShapeSize(), 1024);
  EXPECT_EQ(Shape().GetShapeSize(), 1);
  EXPECT_EQ(Shape({0}).GetShapeSize(), 0);
  EXPECT_EQ(Shape({2, UNKNOWN_DIM}).GetShapeSize(), -1);
  EXPECT_EQ(Shape({INT64_MAX, 2}).GetShapeSize(), -1);
  EXPECT_EQ(Tensor(TensorDesc(Shape(UNKNOWN_RANK))).GetShapeDimNum(), 0);

  Tensor original = floats({1, 2});
  const Tensor shared = original;
  const Tensor clone = original.Clone();
  EXPECT_TRUE(refused(original.SetData(nullptr, 4), "data is null"));
  EXPECT_THAT(values_of(original), ElementsAre(1, 2));
  EXPECT_TRUE(ok(original.SetData(original.GetData() + 4, 4)));
  EXPECT_THAT(values_of(shared), ElementsAre(2));
  EXPECT_THAT(values_of(clone), ElementsAre(1, 2));
}

TEST_F(Ge, RegOpGeneratesItsMembers) {
  op::Vocabulary node(std::string("v"));
  EXPECT_EQ(node.GetName(), "v");
  EXPECT_EQ(node.GetOpType(), "Vocabulary");
  EXPECT_STREQ(op::Vocabulary::name_in_axis(), "axis");
  EXPECT_EQ(node.get_attr_count(), 3);
  EXPECT_EQ(node.get_attr_scale(), 0.5);
  EXPECT_TRUE(node.get_attr_flag());
  EXPECT_EQ(node.get_attr_label(), "plain");
  EXPECT_EQ(node.get_attr_type(), DT_INT8);
  EXPECT_THAT(node.get_attr_pads(), ElementsAre(1, 2));
  EXPECT_THAT(node.get_attr_none(), ElementsAre());
  EXPECT_THAT(node.get_attr_words(), ElementsAre("a", "b"));
  int64_t needed = 0;
  EXPECT_EQ(node.get_attr_needed(needed), GRAPH_FAILED);

  Operator sliced = node.set_attr_needed(7).set_attr_label("new").set_attr_pads({4});
  EXPECT_EQ(node.get_attr_needed(), 7);
  EXPECT_EQ(node.get_attr_label(), "new");
  EXPECT_THAT(node.get_attr_pads(), ElementsAre(4));
  EXPECT_TRUE(ok(sliced.UpdateInputDesc("x", TensorDesc(Shape({5}), FORMAT_NCHW))));
  EXPECT_THAT(node.get_input_desc_x().GetShape().GetDims(), ElementsAre(5));
  EXPECT_EQ(node.GetInputDescByName("x").GetFormat(), FORMAT_NCHW);
  EXPECT_TRUE(refused(sliced.UpdateOutputDesc("z", {}), "Vocabulary has no output \"z\""));

  EXPECT_TRUE(ok(node.create_dynamic_output_parts(3).update_dynamic_output_desc_parts(2, {})));
  node.create_dynamic_output_parts(2);
  EXPECT_TRUE(refused(node.update_dynamic_output_desc_parts(2, {}), "parts2"));
}

TEST_F(Ge, ATypeWithNoKernelIsRefusedByName) {
  const auto x = data("x");
  auto node = op::Vocabulary("v").set_input_x(x).set_subgraph_builder_body([] { return Graph(); });
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {node})), "node \"v\": its type Vocabulary has no"));
  EXPECT_TRUE(session_->IsGraphNeedRebuild(id_));

  Graph unread = graph_of({x}, {add("sum", x, x)});
  EXPECT_TRUE(ok(unread.AddOp(node)));
  EXPECT_TRUE(refused(add_graph(unread), "Vocabulary"));
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {op::LayerNorm().set_input_x(x)})),
                      "LayerNorm has no output variance"));
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {op::LayerNormWithStride().set_input_x(x)})),
                      "would read outside"));
}

// y = weights[0] * x0 + weights[1] * x1 + bias, for the first element.
void register_weighted() {
  namespace nf = normfuse;
  const auto port = [](const char* name) {
    return nf::Port(name, "A value.").dtypes({nf::DType::float32, nf::DType::int32});
  };
  nf::register_operator(
      nf::Prototype("GeWeighted", "A weighted sum.")
          .input(port("x0"))
          .input(port("x1"))
          .input(port("bias").optional())
          .output(nf::Port("y", "The sum.").dtype_of("x0").shape_of("x0"))
          .output(nf::Port("negated", "Its negation.").dtype_of("x0").shape_of("x0"))
          .attribute(nf::AttributeSpec("weights", nf::AttributeKind::integer_list, "Two."))
          .kernel([](const nf::Signature& call, nf::InputData in, nf::OutputData out,
                     const nf::Context&) {
            const auto weights = call.attribute<std::span<const int64_t>>("weights");
            if (weights.size() != 2) throw weights.size();
            const auto read = [&](int i) { return *static_cast<const float*>(in[i]); };
            const float y =
                weights[0] * read(0) + weights[1] * read(1) + (in[2] != nullptr ? read(2) : 0);
            *static_cast<float*>(out[0]) = y;
            *static_cast<float*>(out[1]) = -y;
          }));
}

TEST_F(Ge, AUsersOperatorRunsByItsPortsNames) {
  static std::once_flag once;
  std::call_once(once, register_weighted);
  const op::Data a("a");
  const op::Data b("b");
  auto node = op::GeWeighted("w").create_dynamic_input_x(2).set_dynamic_input_x(0, a);
  const Graph graph = graph_of({a, b}, {node});
  EXPECT_TRUE(refused(add_graph(graph), "input x1 is not connected"));
  node.set_dynamic_input_x(1, b, "y");
  EXPECT_TRUE(refused(add_graph(graph), "attribute weights: it is required"));

  node.set_attr_weights({10, 100});
  ASSERT_TRUE(ok(run(graph, {floats({1}), floats({2})})));
  EXPECT_THAT(values_of(out_.at(0)), ElementsAre(-210));
  EXPECT_THAT(values_of(out_.at(1)), ElementsAre(210));
  const Tensor integer = tensor<int32_t>(DT_INT32, Shape({1}), {1});
  EXPECT_TRUE(refused(run({integer, integer}), "input x0 is int32, which its TensorType"));

  node.set_input_bias(a);
  ASSERT_TRUE(ok(run(graph, {floats({1}), floats({2})})));
  EXPECT_THAT(values_of(out_.at(1)), ElementsAre(211));
  node.set_attr_weights({});
  EXPECT_TRUE(refused(run(graph, {floats({1}), floats({2})}), "not a std::exception"));
}

TEST_F(Ge, ThePlainGraphAndTheFusedOperatorsFollowTheFormula) {
  const auto x1 = data("x1", Shape({-1, 4}), DT_FLOAT16);
  const auto x2 = data("x2", Shape(UNKNOWN_RANK), DT_FLOAT16);
  const Floats weights{1, 2, 0.5, -1};
  const auto gamma = op::Constant().set_attr_value(halves(Shape({4}), weights));
  const auto sum = add("sum", x1, x2);
  auto norm = op::RmsNorm().set_input_x(sum).set_input_gamma(gamma).set_attr_epsilon(0.25);
  const auto cast = op::Cast().set_input_x_by_name(norm, "y").set_attr_dst_type(DT_FLOAT);
  const auto fuse = [&](auto node) -> Operator {
    return node.set_input_x1(x1).set_input_x2(x2).set_input_gamma(gamma).set_attr_epsilon(0.25);
  };
  const Floats x{2, 0, 4, -3, 1, 1, 8, 0.5};
  const Floats rstd{1 / std::sqrt(29 / 4.F + 0.25F), 1 / std::sqrt(66.25F / 4 + 0.25F)};
  Floats y;
  for (size_t i = 0; i < x.size(); ++i) y.push_back(x[i] * rstd[i / 4] * weights[i % 4]);

  const Shape shape({2, 4});
  const std::vector feeds{halves(shape, {1, -1, 3, -4, 0, 0, 7, -0.5}),
                          halves(shape, Floats(8, 1))};
  // Each ends in y, rstd and x; those with four start with y as float32.
  for (const std::vector<Operator>& outputs : {std::vector<Operator>{cast, norm, sum},
                                               {fuse(op::AddRmsNormCast())},
                                               {fuse(op::AddRmsNorm())}}) {
    ASSERT_TRUE(ok(run(graph_of({x1, x2}, outputs), feeds)));
    const auto last = out_.rbegin();
    EXPECT_EQ(widened(last[0]), x);
    EXPECT_THAT(values_of(last[1]), Pointwise(FloatNear(1e-6), rstd));
    EXPECT_THAT(last[1].GetTensorDesc().GetShape().GetDims(), ElementsAre(2, 1));
    EXPECT_THAT(widened(last[2]), Pointwise(FloatNear(1e-3), y));
    EXPECT_EQ(last[2].GetTensorDesc().GetDataType(), DT_FLOAT16);
    if (out_.size() == 4) {
      EXPECT_EQ(values_of(out_[0]), widened(out_[1]));
    }
  }
}

TEST_F(Ge, TheGradientAndTheRotationHaveTheirKernelsPorts) {
  const auto constant = [](const Tensor& value) { return op::Const().set_attr_value(value); };
  const auto grad = op::RmsNormGrad()
                        .set_input_dy(constant(floats({1, 0})))
                        .set_input_x(constant(floats({2, 2})))
                        .set_input_rstd(constant(floats({0.5})))
                        .set_input_gamma(constant(floats({4, 1})));
  ASSERT_TRUE(ok(run(graph_of({}, {grad}), {})));
  EXPECT_THAT(values_of(out_.at(0)), ElementsAre(1, -1));
  EXPECT_THAT(values_of(out_.at(1)), ElementsAre(1, 0));

  const auto row = [&](float value) {
    return constant(halves(Shape({1, 1, 1, 64}), Floats(64, value)));
  };
  const auto rope =
      op::InterleaveRope().set_input_x(row(2)).set_input_cos(row(3)).set_input_sin(row(1));
  ASSERT_TRUE(ok(run(graph_of({}, {rope}), {})));
  EXPECT_EQ(widened(out_.at(0)).front(), 2 * 3 - 2);
  EXPECT_EQ(widened(out_.at(0)).back(), 2 * 3 + 2);
}

TEST_F(Ge, CastTruncatesIntoIntegersAndRoundsBetweenFloats) {
  const auto x = data("x");
  const auto to = [&](int64_t type) { return op::Cast().set_input_x(x).set_attr_dst_type(type); };
  const Graph graph = graph_of({x}, {to(DT_INT32), to(DT_FLOAT16), to(3).SetAttr("mode", "ceil")});
  ASSERT_TRUE(ok(run(graph, {floats({1.75, -1.75, 2051.5})})));
  EXPECT_THAT(values_of<int32_t>(out_[0]), ElementsAre(1, -1, 2051));
  EXPECT_THAT(widened(out_[1]), ElementsAre(1.75, -1.75, 2052));
  EXPECT_THAT(values_of<int32_t>(out_[2]), ElementsAre(2, -1, 2052));
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {to(DT_STRING)})), "dst_type: the DataType is 13"));
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {to(1LL << 32)})), "is 4294967296"));
  EXPECT_TRUE(refused(add_graph(graph_of({x}, {to(0).SetAttr("colour", 1)})), "colour"));
}

TEST_F(Ge, FeedsGoByIndexAndThenBySetInputs) {
  auto a = data("a");
  auto b = data("b");
  const auto one = op::Const().set_attr_value(floats({1}));
  const auto result = op::Mul().set_input_x1(op::Sub().set_input_x1(a).set_input_x2(b));
  Operator(result).SetInput("x2", one);
  const std::vector feeds{floats({5}), floats({3})};
  ASSERT_TRUE(ok(run(graph_of({b, one, a}, {result}), feeds)));
  EXPECT_THAT(values_of(out_[0]), ElementsAre(-2));
  EXPECT_TRUE(refused(add_graph(graph_of({b}, {result})), "node \"a\": Data needs an index"));
  EXPECT_TRUE(refused(add_graph(graph_of({a, b, a}, {result})), "twice"));
  EXPECT_TRUE(refused(add_graph(graph_of({a, b, result}, {result})), "of type Mul"));

  a.set_attr_index(0);
  ASSERT_TRUE(ok(run(graph_of({b, a}, {result}), feeds)));
  EXPECT_THAT(values_of(out_[0]), ElementsAre(2));
  b.set_attr_index(0);
  EXPECT_TRUE(refused(add_graph(graph_of({a, b}, {result})), "both have index 0"));
  b.set_attr_index(2);
  EXPECT_TRUE(refused(add_graph(graph_of({a, b}, {result})), "index is 2"));
}

TEST_F(Ge, OutputsAreChosenByIndexOrName) {
  const auto x = data("x");
  const auto norm = op::RmsNorm("n").set_input_x(x).set_input_gamma(x).set_attr_epsilon(0);
  using Indices = std::vector<std::pair<Operator, std::vector<size_t>>>;
  using Names = std::vector<std::pair<Operator, std::string>>;
  Graph graph("g");
  EXPECT_TRUE(refused(add_graph(graph.SetInputs({x})), "\"g\": the graph has no outputs"));
  ASSERT_TRUE(ok(run(graph.SetOutputs(Indices{{norm, {1, 0, 1}}, {x, {}}}), {floats({2, -2})})));
  ASSERT_EQ(out_.size(), 4);
  EXPECT_THAT(values_of(out_[0]), ElementsAre(0.5));
  EXPECT_THAT(values_of(out_[1]), ElementsAre(2, 2));
  EXPECT_THAT(values_of(out_[2]), ElementsAre(0.5));
  EXPECT_THAT(values_of(out_[3]), ElementsAre(2, -2));
  ASSERT_TRUE(ok(run(graph.SetOutputs(Names{{norm, "rstd"}}), {floats({4, 4})})));
  ASSERT_EQ(out_.size(), 1);
  EXPECT_THAT(values_of(out_[0]), ElementsAre(0.25));
  EXPECT_TRUE(refused(add_graph(graph.SetOutputs(Indices{{norm, {2}}})), "has no output 2"));
  EXPECT_TRUE(refused(add_graph(graph.SetOutputs(Names{{norm, "z"}})), "it has y and rstd"));
}

TEST_F(Ge, DataWithNoDescTakesWhatItIsFed) {
  const op::Data x;
  ASSERT_TRUE(ok(add_graph(graph_of({x}, {add("sum", x, x)}))));
  // More shapes than are remembered, and then the first again.
  for (int i = 0; i <= 40; ++i) {
    const int64_t length = i % 20;
    ASSERT_TRUE(ok(run({floats(Floats(length, 1.5))})));
    EXPECT_EQ(values_of(out_[0]), Floats(length, 3));
    ASSERT_TRUE(ok(run({halves(Shape({length, 1}), Floats(length, 2))})));
    EXPECT_EQ(widened(out_[0]), Floats(length, 4));
  }
  EXPECT_TRUE(refused(run({tensor<int8_t>(DT_INT8, Shape({1}), {1})}), "sum"));
}

TEST_F(Ge, ABadFeedLeavesTheOutputs) {
  const auto x = data("feed", Shape({2}));
  ASSERT_TRUE(ok(run(graph_of({x}, {add("sum", x, x)}), {floats({1, 2})})));
  const Shape two({2});
  EXPECT_TRUE(refused(run({}), "inputs has 0 tensors, but the graph has 1 Data"));
  EXPECT_TRUE(refused(run({floats({1, 2, 3})}), "feed"));
  EXPECT_TRUE(refused(run({halves(two, {1, 2})}), "feed"));
  EXPECT_TRUE(refused(run({tensor(DT_FLOAT, two, Floats(1))}), "holds 4 bytes, but float32 [2]"));
  EXPECT_TRUE(refused(run({tensor(DT_FLOAT, two, Floats(3))}), "holds 12 bytes"));
  EXPECT_TRUE(refused(run({tensor(DT_FLOAT, Shape({-1}), Floats(2))}), "known lengths"));
  EXPECT_TRUE(refused(run({tensor(DT_UINT32, two, Floats(2))}), "DataType is 8"));
  EXPECT_TRUE(refused(run({tensor(DT_FLOAT, two, Floats(2), FORMAT_FRACTAL_NZ)}), "Format is 29"));
  EXPECT_EQ(session_->RunGraph(99, {}, out_), FAILED);
  EXPECT_THAT(GEGetErrorMsg(), HasSubstr("RunGraph: graph 99: it is not in this Session"));
  EXPECT_EQ(GEGetErrorMsg(), "");
  ASSERT_EQ(out_.size(), 1);
  EXPECT_THAT(values_of(out_[0]), ElementsAre(2, 4));
}

TEST_F(Ge, ADescThatContradictsTheInferenceIsRefused) {
  auto x = data("x");
  auto norm = op::RmsNorm("n").set_input_x(x).set_input_gamma(x);
  const Graph graph = Graph().SetInputs({x}).SetOutputs({{norm, "y"}});
  norm.update_output_desc_rstd(TensorDesc(Shape(), FORMAT_ND, DT_FLOAT16));
  EXPECT_TRUE(refused(add_graph(graph), "output rstd is float32, but its desc says float16"));
  norm.update_output_desc_rstd({});

  norm.update_input_desc_gamma(TensorDesc(Shape({2})));
  EXPECT_TRUE(ok(run(graph, {floats({1, 2})})));
  EXPECT_TRUE(refused(run({floats({1})}), "\"n\": input gamma is [1], but its desc says [2]"));
  norm.update_input_desc_gamma(TensorDesc(Shape(), FORMAT_NC1HWC0));
  EXPECT_TRUE(refused(add_graph(graph), "is ND, but its desc says NC1HWC0"));
  norm.update_input_desc_gamma({});

  x.update_output_desc_y(TensorDesc(Shape({-1}), FORMAT_ND, DT_FLOAT16));
  EXPECT_TRUE(refused(add_graph(graph), "\"x\": input x is float16, but its desc says float32"));
}

TEST_F(Ge, PlainFormatsAreLabels) {
  op::Data x("x");
  auto sum = add("sum", x, x);
  TensorDesc only_format = sum.GetInputDescByName("x1");
  only_format.SetFormat(FORMAT_NCHW);
  x.update_input_desc_x(only_format);
  sum.update_input_desc_x1(only_format);
  sum.update_output_desc_y(only_format);
  const Tensor feed = tensor(DT_FLOAT16, Shape({1}), std::vector{Float16(2)}, FORMAT_CHWN);
  ASSERT_TRUE(ok(run(graph_of({x}, {sum}), {feed})));
  EXPECT_THAT(widened(out_[0]), ElementsAre(4));
  EXPECT_EQ(out_[0].GetTensorDesc().GetFormat(), FORMAT_NCHW);
}

TEST_F(Ge, MistakesInBuildingNameTheNode) {
  const auto x = data("x");
  const auto adding = [&](const Operator& output) { return add_graph(graph_of({x}, {output})); };
  EXPECT_TRUE(refused(adding(add("x", x, x)), "two operators are named \"x\""));
  EXPECT_TRUE(refused(adding(op::RmsNorm("n").set_input_x(x)), "\"n\": input gamma is not conn"));
  EXPECT_TRUE(refused(adding(add("s", x, Operator())), "\"s\": input x2 was set to an empty"));
  EXPECT_TRUE(refused(adding(add("s", x, x).SetInput("x3", x)), "\"s\": Add has no input \"x3\""));
  EXPECT_TRUE(refused(adding(add("s", x, x).set_input_x2(x, 1)), "\"x\" has no output 1"));
  EXPECT_TRUE(refused(adding(Operator()), "SetOutputs was given an empty Operator"));
  EXPECT_TRUE(refused(adding(op::Const("c")), "\"c\": value must be set"));
  EXPECT_TRUE(refused(adding(op::Const("c").set_attr_value(Tensor())), "holds 0 bytes"));
  EXPECT_TRUE(refused(adding(op::Data("d").set_input_x(x)), "its input is connected"));
  EXPECT_TRUE(refused(adding(op::GeWeighted().create_dynamic_input_x(-1)), "at most"));

  auto loop = add("loop", x, x);
  loop.set_input_x2(add("back", loop, x));
  EXPECT_TRUE(refused(adding(loop), "cycle"));
}

}  // namespace
}  // namespace ge::test
