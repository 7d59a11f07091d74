// What a graph costs beside a direct call, and what the tiers of the cast optimiser save.
#include "harness.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

constexpr std::int64_t kCols = 4096;

// The feeds and outputs must outlive it.
measure::Race::Runner runner(const CompiledGraph& compiled, const std::vector<Tensor>& feeds,
                             std::vector<Tensor>& outputs) {
  return [compiled, in = std::vector<ConstTensorView>(feeds.begin(), feeds.end()),
          out = std::vector<TensorView>(outputs.begin(), outputs.end())] {
    compiled.run_into(in, out);
  };
}

Graph plain_graph(DType dtype) {
  Graph graph;
  graph.input("x1", {dtype, {kUnknownLength, kCols}}).input("x2", {dtype, {kUnknownLength, kCols}});
  graph.input("gamma", {dtype, {kCols}}).node("sum", "Add", {"x1", "x2"});
  graph.node("norm", "RmsNorm", {"sum", "gamma"})
      .node("wide", "Cast", {"norm"}, {{"dtype", DType::float32}});
  return graph.output("wide").output("norm").output({"norm", "rstd"}).output("sum");
}

void add_fusion(DType dtype, std::int64_t rows, int threads) {
  const std::string name =
      "graph/fusion/" + std::string(name_of(dtype)) + "/" + Shape{rows, kCols}.name();
  add(name, threads, [=](benchmark::State& state) {
    measure::Workload work("AddRmsNormCast", dtype, rows, kCols);
    measure::Race race(runner(CompiledGraph(plain_graph(dtype)), work.inputs, work.outputs),
                       {work.runner(work.plan())});
    run_race(state, race);
    state.counters["over_direct"] = 1 / race.ratio();
  });
}

// Each node is an Add on one short row, with an alpha of its own so that no two share a plan.
Graph long_chain(int length) {
  Graph graph;
  graph.input("0", {DType::float32, {kUnknownLength, 64}});
  for (int i = 1; i <= length; ++i)
    graph.node(std::to_string(i), "Add", {std::to_string(i - 1), "0"}, {{"alpha", 1.0 / i}});
  return graph.output(std::to_string(length));
}

void add_per_node(const std::string& name, int length, bool compiles) {
  add("graph/" + name + "/" + std::to_string(length), 1, [=](benchmark::State& state) {
    std::vector<Tensor> feeds;
    feeds.push_back(measure::random_tensor(DType::float32, {1, 64}, 1));
    const Graph graph = long_chain(length);
    const CompiledGraph compiled(graph, {.skip = passes()});
    std::vector<Tensor> outputs = compiled.run({feeds[0]});
    const measure::Race::Runner subject =
        compiles ? [&] { CompiledGraph(graph).run({feeds[0]}); } : runner(compiled, feeds, outputs);
    measure::Race race(subject, {});
    run_race(state, race);
    state.counters["us_per_node"] = race.subject_seconds() * 1e6 / length;
  });
}

// Cast, Add of a float32 bias, Cast; and the same with a scale, a gate and a residual.
Graph cast_graph(bool is_long) {
  const TensorDesc activation{DType::float16, {kUnknownLength, kCols}};
  const Attributes widen{{"dtype", DType::float32}};
  const Tensor row = measure::random_tensor(DType::float32, {kCols}, 2);
  Graph graph;
  graph.input("x", activation).constant("bias", row).node("wide x", "Cast", {"x"}, widen);
  graph.node("biased", "Add", {"wide x", "bias"});
  if (is_long) {
    graph.input("gate", activation).input("residual", activation).constant("scale", row);
    graph.node("wide gate", "Cast", {"gate"}, widen)
        .node("wide residual", "Cast", {"residual"}, widen);
    graph.node("scaled", "Mul", {"biased", "scale"}).node("gated", "Mul", {"scaled", "wide gate"});
    graph.node("sum", "Add", {"gated", "wide residual"});
  }
  return graph.node("y", "Cast", {is_long ? "sum" : "biased"}, {{"dtype", DType::float16}})
      .output("y");
}

void add_tier(bool is_long, std::int64_t rows, const std::string& tier,
              const std::vector<Pass>& skip, int threads) {
  const std::string name = std::string("graph/casts/") + (is_long ? "chain/" : "bias/") +
                           Shape{rows, kCols}.name() + "/" + tier;
  add(name, threads, [=](benchmark::State& state) {
    std::vector<Tensor> feeds;
    while (feeds.size() < (is_long ? 3 : 1))
      feeds.push_back(measure::random_tensor(DType::float16, {rows, kCols}, feeds.size()));
    const std::vector<ConstTensorView> views(feeds.begin(), feeds.end());
    const Graph graph = cast_graph(is_long);
    const CompiledGraph compiled(graph, {.skip = skip});
    std::vector<Tensor> outputs = compiled.run(views);
    measure::Race race(runner(compiled, feeds, outputs),
                       {runner(CompiledGraph(graph, {.skip = passes()}), feeds, outputs)});
    run_race(state, race);
    const Schedule measured = compiled.profile(views).after;
    state.counters["speedup"] = race.ratio();
    state.counters["cast_share"] = measured.cast_share;
    state.counters["intermediate_MiB"] =
        static_cast<double>(measured.intermediate_bytes) / (1 << 20);
  });
}

}  // namespace

void add_graph_benchmarks() {
  for (const int length : {10, 1000}) add_per_node("warm_run", length, false);
  for (const int length : {1000, 100000}) add_per_node("compile_and_first_run", length, true);
  for (const int threads : thread_counts()) {
    for (const std::int64_t rows : {1, 512}) {
      for (const DType dtype : {DType::float16, DType::bfloat16}) add_fusion(dtype, rows, threads);
    }
    for (const bool is_long : {false, true}) {
      for (const std::int64_t rows : {512, 8192}) {
        add_tier(is_long, rows, "written", passes(), threads);
        add_tier(is_long, rows, "B", {Pass::fold_casts}, threads);
        add_tier(is_long, rows, "C", {}, threads);
      }
    }
  }
}

}  // namespace normfuse::bench
