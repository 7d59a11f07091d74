// Runs AddRmsNormCast on a model-sized input, checks it, and times it beside the limit.
#include <cstdio>
#include <string>

#include "measure/race.h"
#include "measure/workload.h"
#include "reference/norms.h"

namespace normfuse {
namespace {

bool is_right(const measure::Workload& work) {
  const std::vector<reference::Expected> expected =
      reference::evaluate("AddRmsNormCast", {work.inputs[0], work.inputs[1], work.inputs[2]}, {});
  bool right = true;
  std::size_t index = 0;
  for (const char* name : {"y1", "y2", "rstd", "x"}) {
    const reference::Comparison found = reference::compare(work.outputs[index], expected[index]);
    std::printf("  %-4s  %9ld elements, %ld beyond tolerance\n", name, found.elements,
                found.beyond_tolerance);
    right = right && found.beyond_tolerance == 0;
    ++index;
  }
  return right;
}

bool run_demo() {
  measure::Workload work("AddRmsNormCast", DType::bfloat16, 2048, 4096);
  const Plan plan = work.plan();
  const Tiling& tiling = plan.tiling();
  std::printf("AddRmsNormCast, bfloat16 [%ld, %ld]: target %s, mode %s, %d thread(s)\n\n",
              tiling.rows, tiling.cols, std::string(tiling.target).c_str(),
              std::string(name_of(tiling.mode)).c_str(), get_num_threads());

  work.runner(plan)();
  std::puts("Against the float64 reference:");
  if (!is_right(work)) {
    std::puts("WRONG");
    return false;
  }

  measure::Race race(work.runner(plan), measure::limit_loops(work.traffic(), get_num_threads()));
  for (int round = 0; round < 31; ++round) race.run_round();
  const auto print_time = [&](const char* name, double seconds) {
    std::printf("%-9s %6.2f ms  %6.1f GB/s", name, seconds * 1e3,
                work.traffic().bytes() / seconds / 1e9);
  };
  print_time("\nnormfuse ", race.subject_seconds());
  std::printf("  %.0f%% of the limit\n", 100 * race.ratio());
  print_time("limit", race.rival_seconds());
  std::puts("  a loop that only moves the same bytes");
  return true;
}

}  // namespace
}  // namespace normfuse

int main() {
  try {
    return normfuse::run_demo() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
