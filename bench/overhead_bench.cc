// What a call costs beyond its arithmetic, on a row so short that there is next to none.
#include "harness.h"
#include "workload.h"

namespace normfuse::bench {
namespace {

constexpr Shape kTiny{1, 32};

using MakeRunner = measure::Race::Runner (*)(measure::Workload&);

void add_overhead(const std::string& name, MakeRunner make_runner) {
  add("overhead/" + name, 1, [=](benchmark::State& state) {
    measure::Workload work("AddRmsNormCast", DType::bfloat16, kTiny.rows, kTiny.cols);
    measure::Race race(make_runner(work), {work.runner(work.plan())});
    run_race(state, race);
  });
}

}  // namespace

void add_overhead_benchmarks() {
  add_overhead("Plan::run", [](measure::Workload& work) { return work.runner(work.plan()); });
  add_overhead("call_into", [](measure::Workload& work) -> measure::Race::Runner {
    return [&in = work.inputs, &out = work.outputs] {
      call_into("AddRmsNormCast", {in[0], in[1], in[2]}, {out[0], out[1], out[2], out[3]});
    };
  });
  add_overhead("add_rms_norm_cast", [](measure::Workload& work) -> measure::Race::Runner {
    return [&in = work.inputs] { add_rms_norm_cast(in[0], in[1], in[2]); };
  });
}

}  // namespace normfuse::bench
