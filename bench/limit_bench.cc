// Each operator against the limit.
#include <algorithm>

#include "core/machine.h"
#include "harness.h"
#include "measure/workload.h"
#include "support/fail.h"

namespace normfuse::bench {
namespace {

void against_limit(benchmark::State& state, DType dtype, Shape shape, Rounding rounding) {
  measure::Workload work(dtype, shape.rows, shape.cols);
  const Plan plan = work.plan({.rounding = rounding});
  measure::Race race(work.runner(plan), measure::limit_loops(work.traffic(), get_num_threads()));
  run_race(state, race);
  state.counters["GB/s"] = work.traffic().bytes() / race.subject_seconds() / 1e9;
  state.counters["limit_%"] = 100 * race.ratio();
  state.SetLabel(label_of(plan));
}

}  // namespace

void add_limit_benchmarks() {
  const Shape beyond_cache{std::max<std::int64_t>(8192, 4 * caches().last_level / (12 * 4096L)),
                           4096};
  for (const int threads : thread_counts()) {
    const auto add_one = [&](DType dtype, Shape shape, Rounding rounding) {
      add(concat("limit/AddRmsNormCast/", rounding, "/", dtype, "/", shape.name()), threads,
          [=](benchmark::State& state) { against_limit(state, dtype, shape, rounding); });
    };
    for (const DType dtype : {DType::bfloat16, DType::float16}) {
      for (const Shape shape : {Shape{1, 4096}, Shape{32, 4096}, Shape{512, 4096}, Shape{512, 4099},
                                Shape{16384, 128}, Shape{2, 1048576}, beyond_cache}) {
        add_one(dtype, shape, Rounding::unfused);
      }
      for (const Rounding rounding : {Rounding::llama, Rounding::once}) {
        for (const Shape shape : {Shape{32, 4096}, beyond_cache}) add_one(dtype, shape, rounding);
      }
    }
  }
}

}  // namespace normfuse::bench
