// Building, checking and running graphs.
#include <atomic>
#include <thread>

#include "support/graphs.h"

namespace normfuse::test {
namespace {

using enum DType;
using enum ErrorCode;

std::atomic<int> plans_made = 0;

// A user's operator, with a workspace, that adds 1 to a row-major float32 tensor.
std::string increment() {
  struct Increment final : Kernel {
    explicit Increment(std::size_t elements) : count(elements) {}
    void run(InputData inputs, OutputData outputs, const Context& context) const override {
      auto* staged = reinterpret_cast<float*>(context.workspace.data());
      for (std::size_t i = 0; i < count; ++i)
        staged[i] = static_cast<const float*>(inputs[0])[i] + 1;
      std::copy_n(staged, count, static_cast<float*>(outputs[0]));
    }
    std::size_t workspace_size() const override { return count * sizeof(float); }
    std::size_t count;
  };
  static const std::string name = [] {
    register_operator(Prototype("GraphTestIncrement", "x + 1.")
                          .input(Port("x", "In.").dtypes({float32}))
                          .output(Port("y", "Out.").dtype_of("x").shape_of("x"))
                          .planner([](const Signature& call, const PlanOptions&) {
                            ++plans_made;
                            return std::make_unique<Increment>(
                                count_elements(call.inputs()[0].shape));
                          }));
    return "GraphTestIncrement";
  }();
  return name;
}

Graph increments(int count) {
  Graph graph;
  // Last first, so that sorting has the whole depth to go.
  for (int i = count; i > 0; --i)
    graph.node(std::to_string(i), increment(), {std::to_string(i - 1)});
  return graph.input("0", {float32, {kUnknownRank}}).output(std::to_string(count));
}

TEST(Graph, RunsAUsersOperatorOnAnyShapeAndStrides) {
  const CompiledGraph compiled(increments(3));
  for (const TensorDesc& desc :
       {TensorDesc{float32, {2, 2}, {1, -3}}, {float32, {4}}, {float32, {1, 2, 2}}}) {
    const std::vector<Tensor> out = compiled.run({GuardedTensor(desc).fill({1, 2, 3, 4})});
    EXPECT_THAT(out[0].values<float>(), testing::ElementsAre(4, 5, 6, 7));
    EXPECT_EQ(out[0].shape(), desc.shape);
  }
}

TEST(Graph, InfersThroughUnknowns) {
  Graph graph;
  graph.input("a", {float16, {-1, -1, 8}})
      .input("b", {float32, {5, 1}})
      .input("c", {bfloat16, {kUnknownRank}});
  graph.node("sum", "Add", {"a", "b"})
      .node("norm", "RmsNorm", {"sum"})
      .node("product", "Mul", {"c", "c"});
  graph.output("norm").output({"norm", "rstd"}).output("product");
  EXPECT_TRUE(CompiledGraph(graph).schedule().output_descs ==
              (std::vector<TensorDesc>{
                  {float32, {-1, 5, 8}}, {float32, {-1, 5, 1}}, {bfloat16, {kUnknownRank}}}));
}

TEST(Graph, KeepsThePlansUsedLast) {
  const CompiledGraph compiled(increments(1), {.max_plans = 2});
  const auto plans_for = [&](std::int64_t length) {
    const int before = plans_made;
    compiled.run({GuardedTensor({float32, {length}})});
    return plans_made - before;
  };
  const std::vector made{plans_for(1), plans_for(2), plans_for(1),
                         plans_for(3), plans_for(1), plans_for(2)};
  EXPECT_EQ(made, (std::vector{1, 1, 0, 1, 0, 1}));
}

TEST(Graph, AChainOf100000NodesRunsInTheMemoryOfThree) {
  const CompiledGraph compiled(increments(100000));
  const std::vector<Tensor> out = compiled.run({GuardedTensor({float32, {16}}).fill({0})});
  EXPECT_EQ(out[0].values<float>()[15], 100000);
  EXPECT_EQ(compiled.schedule({{float32, {16}}}).workspace_size, 3 * 64 + 64);
}

TEST(Graph, AChainOf100000NodesPassesThroughThePasses) {
  Graph graph;
  graph.input("0", {float16, {1}}).input("zero", {float32, {1}});
  for (int i = 0; i < 100000; i += 4) {
    const auto name = [&](int step) { return std::to_string(i + step); };
    graph.node(name(1), "Cast", {name(0)}, {{"dtype", float32}})
        .node(name(2), "Add", {name(1), "zero"});
    graph.node(name(3), "Sub", {name(2), "zero"})
        .node(name(4), "Cast", {name(3)}, {{"dtype", float16}});
  }
  const std::vector<Tensor> out =
      CompiledGraph(graph.output("100000"))
          .run({GuardedTensor({float16, {1}}).fill({7}), GuardedTensor({float32, {1}}).fill({0})});
  EXPECT_EQ(float(out[0].values<Float16>()[0]), 7);
}

TEST(Graph, AnOutputMayBeAFeedAConstantOrARepeat) {
  Scene s;
  s.output(s.input("x", random_tensor({float16, {3, 4}, {1, 3}}, 1)));
  s.output(s.constant("output 0", float32));
  s.output(s.node("y", "Mul", {"x", "x"}));
  s.output("y");
  EXPECT_TRUE(s.run() == s.expected());
  EXPECT_EQ(s.schedule().outputs[0].node, "output 0'");
}

TEST(Graph, CopiesItsConstantsAndIsCopiedByCompiling) {
  GuardedTensor value = GuardedTensor({float32, {}}).fill({2});
  Graph graph;
  const CompiledGraph compiled(graph.constant("c", value).output("c"));
  value.fill({3});
  graph = Graph();
  const std::vector<Tensor> out = compiled.run({});
  EXPECT_EQ(out[0].values<float>()[0], 2);
}

TEST(Graph, ServesManyThreadsAtOnce) {
  const CompiledGraph compiled(increments(5), {.max_plans = 2});
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      const GuardedTensor x = GuardedTensor({float32, {id * 1000}}).fill({double(id)});
      for (int run = 0; run < 300; ++run) {
        const std::vector<Tensor> out = compiled.run({x});
        right += std::ranges::count(out[0].values<float>(), id + 5) == id * 1000;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(right, 1200);
}

TEST(Graph, UsesTheCallersWorkspaceAndNoByteBeyond) {
  const CompiledGraph compiled(increments(3));
  const GuardedTensor x = GuardedTensor({float32, {100}}).fill({1});
  const std::size_t size = compiled.schedule({x.desc()}).workspace_size;
  const GuardedTensor memory({uint8, {std::int64_t(size)}}, {.gap = 8});
  const std::span bytes(static_cast<std::byte*>(memory.data()), size);
  const std::vector<Tensor> out = compiled.run({x}, {bytes});
  EXPECT_EQ(out[0].values<float>()[99], 4);
  EXPECT_TRUE(memory.gaps_untouched() && !memory.untouched());
  EXPECT_TRUE(
      refused([&] { compiled.run({x}, {bytes.first(size - 1)}); }, invalid_workspace, "needs"));
  EXPECT_TRUE(refused(
      [&] {
        compiled.run({{memory.data(), x.desc()}}, {bytes});
      },
      overlap, "the workspace: it overlaps input \"0\""));
}

TEST(GraphErrors, NameTheNodeWhenItIsAdded) {
  Graph graph;
  graph.input("x", {float16, {4}});
  const auto refuses_input = [&](const TensorDesc& desc, ErrorCode code,
                                 InputOptions options = {}) {
    EXPECT_TRUE(refused([&] { graph.input("bad", desc, options); }, code, "input \"bad\""));
  };
  refuses_input({}, invalid_dtype);
  refuses_input({float16, {-3}}, invalid_shape);
  refuses_input({float16, {4}, {2}}, invalid_layout);
  refuses_input({float16, {4}, {}, Format::nchw}, invalid_shape);
  refuses_input({float16, {4}}, invalid_dtype, {.range = {{0, 1}}});
  refuses_input({int32, {4}}, invalid_argument, {.range = {{1, 0}}});
  EXPECT_TRUE(refused([&] { graph.node("x", "Cast", {"x"}); }, invalid_graph,
                      "node \"x\": the graph has that name"));
  EXPECT_TRUE(refused([&] { graph.node("", "Cast", {"x"}); }, invalid_graph, "must not be empty"));
  EXPECT_TRUE(refused([&] { graph.node("bad", "Nope", {}); }, unknown_operator, "node \"bad\""));
  EXPECT_TRUE(refused(
      [&] {
        graph.node("bad", "Cast", {"x", "x"});
      },
      invalid_argument, "node \"bad\""));
  EXPECT_TRUE(refused(
      [&] {
        graph.constant("bad", {nullptr, {float16, {4}}});
      },
      missing_argument, "constant \"bad\""));
  EXPECT_TRUE(refused([&] { CompiledGraph compiled(graph); }, invalid_graph, "no output"));
  EXPECT_EQ(
      CompiledGraph(graph.node("bad", "Mul", {"x", "x"}).output("bad")).schedule().nodes.size(), 2);
  EXPECT_TRUE(refused([&] { CompiledGraph compiled(graph, {.max_plans = 0}); }, invalid_argument,
                      "max_plans"));
  EXPECT_TRUE(refused([&] { CompiledGraph compiled(graph, {.skip = {Pass{99}}}); },
                      invalid_argument, "no pass 99"));
}

TEST(GraphErrors, NameTheNodeWhenItIsCompiled) {
  const auto refuses = [](const std::string& op, const std::vector<Source>& inputs, ErrorCode code,
                          const std::string& text, const Attributes& attributes = {}) {
    Graph graph;
    graph.input("x", {float16, {-1, 8}}).input("image", {float16, {1, 1, 1, 8}, {}, Format::nchw});
    graph.input("integers", {int32, {8}}).node("square", "Mul", {"x", "x"});
    graph.node("bad", op, inputs, attributes).node("after", "Mul", {"bad", "x"}).output("x");
    EXPECT_TRUE(refused([&] { CompiledGraph compiled(graph); }, code, "node \"bad\"" + text));
  };
  refuses("Mul", {"x", "after"}, invalid_graph,
          " is in a cycle: it reads itself, through \"after\"");
  refuses("Mul", {"x", "bad"}, invalid_graph, " is in a cycle");
  refuses("Mul", {"x"}, invalid_graph, ": Mul: x2 is not connected");
  refuses("Mul", {"x", "z"}, invalid_graph, ": Mul: x2 is not connected: there is no node \"z\"");
  refuses("Mul", {"x", {"x", "rstd"}}, invalid_graph,
          ": Mul: x2 is not connected: input \"x\" has no output");
  refuses("Mul", {"x", "integers"}, invalid_dtype, ": Mul: x2 has dtype int32");
  refuses("RmsNorm", {"image"}, invalid_format, ": RmsNorm: x has format NCHW");
  refuses("RmsNorm", {"x"}, invalid_attribute, ": RmsNorm: epsilon", {{"epsilon", -1}});
  refuses("LayerNormWithStride", {"square", "x", "x", "integers", "integers"}, invalid_graph,
          ": LayerNormWithStride: x comes from \"square\", but must be an input");
}

TEST(GraphErrors, AWrongFeedOrOutputWritesNothing) {
  Graph graph;
  graph.input("a", {float16, {-1, 8}}).input("b", {float16, {-1, 8}});
  const CompiledGraph compiled(graph.node("first", "Mul", {"a", "a"})
                                   .node("sum", "Add", {"a", "b"})
                                   .node("norm", "RmsNorm", {"sum"})
                                   .output("first")
                                   .output("norm"));
  const GuardedTensor x = random_tensor({float16, {2, 8}}, 1);
  const GuardedTensor first(x.desc());
  const GuardedTensor second(x.desc());
  const auto refuses = [&](const std::vector<ConstTensorView>& feeds,
                           const std::vector<TensorView>& outputs, ErrorCode code,
                           const std::string& text) {
    EXPECT_TRUE(refused([&] { compiled.run_into(feeds, outputs); }, code, text));
    EXPECT_TRUE(first.untouched() && second.untouched());
  };
  const auto refuses_feed = [&](const ConstTensorView& b, ErrorCode code, const std::string& text) {
    refuses({x, b}, {first, second}, code, text);
  };
  refuses({x}, {first, second}, missing_argument, "input \"b\" has none");
  refuses({x, x, x}, {first, second}, invalid_argument, "got 3 feeds");
  refuses_feed({x.data(), {bfloat16, {2, 8}}}, invalid_dtype,
               "input \"b\": the feed has dtype bfloat16");
  refuses_feed({x.data(), {float16, {16}}}, invalid_shape, "input \"b\": the feed has shape [16]");
  refuses_feed({x.data(), {float16, {-1, 8}}}, invalid_shape, "input \"b\"");
  refuses_feed({x.data(), {float16, {2, 8}, {1}}}, invalid_layout, "input \"b\"");
  refuses_feed({x.data(), {float16, {2, 8}, {}, Format::nhwc}}, invalid_format, "input \"b\"");
  refuses_feed({x.data(), {float16, {3, 8}}}, invalid_shape,
               "node \"sum\": Add: x2 has shape [3, 8]");
  refuses_feed({nullptr, x.desc()}, missing_argument, "input \"b\": its data is null");
  refuses_feed({static_cast<char*>(x.data()) - 1, x.desc()}, invalid_layout,
               "input \"b\": its address");

  const auto refuses_output = [&](const TensorView& y, ErrorCode code, const std::string& text) {
    refuses({x, x}, {first, y}, code, "output 1, from node \"norm\": " + text);
  };
  refuses({x, x}, {first}, missing_argument, "got 1 outputs");
  refuses_output({second.data(), {bfloat16, {2, 8}}}, invalid_dtype, "it has dtype");
  refuses_output({second.data(), {float16, {1, 8}}}, invalid_shape, "it has shape");
  refuses_output({second.data(), {float16, {2, 8}, {1, 2}}}, invalid_layout, "it has strides");
  refuses_output({nullptr, x.desc()}, missing_argument, "its data is null");
  refuses_output(first, overlap, "it overlaps output 0");
  refuses_output(x, overlap, "it overlaps input");
}

}  // namespace
}  // namespace normfuse::test
