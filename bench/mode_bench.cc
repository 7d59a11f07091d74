// Each tiling mode against Normal, on a shape that it is meant for.
#include "harness.h"
#include "support/fail.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

void against_normal(benchmark::State& state, TilingMode mode, Shape shape) {
  measure::Workload work("AddRmsNormCast", DType::bfloat16, shape.rows, shape.cols);
  measure::Race race(work.runner(work.plan({}, {.mode = mode})),
                     {work.runner(work.plan({}, {.mode = TilingMode::normal}))});
  run_race(state, race);
  state.counters["vs_Normal"] = race.ratio();
}

// As in decoding, where each call has another layer's gamma, long gone from the caches.
void with_cold_gamma(benchmark::State& state, Shape shape) {
  constexpr std::int64_t kLayers = 8191;
  constexpr std::int64_t kSpacing = 16384;
  measure::Workload work("AddRmsNormCast", DType::bfloat16, shape.rows, shape.cols);
  const Tensor gammas = measure::random_tensor(DType::bfloat16, {kLayers, kSpacing}, 1);
  std::int64_t layer = 0;
  const auto runner = [&](TilingMode mode) -> measure::Race::Runner {
    return [&, plan = work.plan({}, {.mode = mode})] {
      layer = (layer + 5003) % kLayers;
      std::vector<Tensor>& out = work.outputs;
      plan.run({work.inputs[0].data(), work.inputs[1].data(),
                static_cast<const BFloat16*>(gammas.data()) + layer * kSpacing},
               {out[0].data(), out[1].data(), out[2].data(), out[3].data()});
    };
  };
  measure::Race race(runner(TilingMode::single_n), {runner(TilingMode::normal)});
  run_race(state, race);
  state.counters["vs_Normal"] = race.ratio();
}

}  // namespace

void add_mode_benchmarks() {
  const auto add_one = [](TilingMode mode, Shape shape, int threads) {
    add(concat("mode/", mode, "/", shape.name()), threads,
        [=](benchmark::State& state) { against_normal(state, mode, shape); });
  };
  add_one(TilingMode::split_d, {1, 262144}, thread_counts().back());
  add_one(TilingMode::merge_n, {1024, 128}, 1);
  add_one(TilingMode::multi_n, {128, 768}, 1);
  add_one(TilingMode::single_n, {1, 768}, 1);
  add("mode/SingleN/1x768/cold_gamma", 1, [](benchmark::State& state) {
    with_cold_gamma(state, {1, 768});
  });
}

}  // namespace normfuse::bench
