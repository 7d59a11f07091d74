// What the benchmarks share: each is a race, and reports a ratio taken within its own run.
#pragma once

#include <benchmark/benchmark.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "measure/race.h"
#include "normfuse/plan.h"

namespace normfuse::bench {

struct Shape {
  std::int64_t rows;
  std::int64_t cols;

  std::string name() const { return std::to_string(rows) + "x" + std::to_string(cols); }
};

/// 1, and all that there are.
std::vector<int> thread_counts();

/// Registers `body`, to be run with that many threads.
void add(const std::string& name, int threads, std::function<void(benchmark::State&)> body);

/// A round per iteration.
void run_race(benchmark::State& state, measure::Race& race);

/// "Normal, streaming".
std::string label_of(const Plan& plan);

void add_limit_benchmarks();
void add_mapping_benchmarks();
void add_mode_benchmarks();
void add_overhead_benchmarks();
void add_graph_benchmarks();
void add_aclnn_benchmarks();

}  // namespace normfuse::bench
