#include "harness.h"

#include <cstdio>
#include <utility>

#include "normfuse/error.h"

namespace normfuse::bench {

std::vector<int> thread_counts() {
  const int all = get_num_threads();
  return all == 1 ? std::vector{1} : std::vector{1, all};
}

void add(const std::string& name, int threads, std::function<void(benchmark::State&)> body) {
  constexpr int kRounds = 21;
  benchmark::RegisterBenchmark((name + "/threads:" + std::to_string(threads)).c_str(),
                               [threads, body = std::move(body)](benchmark::State& state) {
                                 set_num_threads(threads);
                                 body(state);
                               })
      ->Iterations(kRounds)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

void run_race(benchmark::State& state, measure::Race& race) {
  while (state.KeepRunning()) state.SetIterationTime(race.run_round());
  state.counters["median_us"] = race.subject_seconds() * 1e6;
}

std::string label_of(const Plan& plan) {
  return std::string(name_of(plan.tiling().mode)) + (plan.tiling().streaming ? ", streaming" : "");
}

}  // namespace normfuse::bench

int main(int argc, char** argv) {
  try {
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    benchmark::AddCustomContext("target", std::string(normfuse::targets().front()));
    normfuse::bench::add_limit_benchmarks();
    normfuse::bench::add_mapping_benchmarks();
    normfuse::bench::add_mode_benchmarks();
    normfuse::bench::add_overhead_benchmarks();
    normfuse::bench::add_graph_benchmarks();
    normfuse::bench::add_aclnn_benchmarks();
    benchmark::RunSpecifiedBenchmarks();
  } catch (const normfuse::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
