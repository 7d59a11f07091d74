#include "graph/profiler.h"

#include <algorithm>
#include <chrono>

#include "core/parallel.h"
#include "graph/advice.h"
#include "graph/describe.h"
#include "graph/passes/passes.h"
#include "graph/run_checks.h"
#include "graph/workspace.h"

namespace normfuse::graph {
namespace {

bool only_casts(const Program& program, const Node& node) {
  const auto is_cast = [&](NodeId member) { return program.nodes[member].is("Cast"); };
  return node.kind == NodeKind::chain ? std::ranges::all_of(node.members, is_cast)
                                      : node.is("Cast");
}

class Stopwatch {
 public:
  Stopwatch(Program program, std::span<const ConstTensorView> feeds, ThreadPool& threads)
      : execution_(std::move(program), usable_workers(threads)),
        outputs_(execution_.make_outputs()),
        lease_(workspaces_, execution_.workspace_size()),
        memory_{feeds, {}, outputs_, lease_.bytes()},
        threads_(threads),
        samples_(execution_.step_count()) {}

  // The first run brings the caches into the state that this program leaves them in.
  void sample() {
    using Clock = std::chrono::steady_clock;
    for (std::size_t i = 0; i < samples_.size(); ++i) execution_.run_step(i, memory_, &threads_);
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      const Clock::time_point start = Clock::now();
      execution_.run_step(i, memory_, &threads_);
      samples_[i].push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }

  Schedule result() {
    const Program& program = execution_.program();
    Schedule schedule = describe(execution_);
    auto samples = samples_.begin();
    double in_casts = 0;
    for (std::size_t i = 0; i < program.order.size(); ++i) {
      const Node& node = program.nodes[program.order[i]];
      if (!node.computes()) continue;
      std::ranges::sort(*samples);
      const double median = (*samples)[samples->size() / 2];
      ++samples;
      schedule.nodes[i].seconds = median;
      schedule.seconds += median;
      if (only_casts(program, node)) in_casts += median;
    }
    if (schedule.seconds > 0) schedule.cast_share = in_casts / schedule.seconds;
    return schedule;
  }

 private:
  Execution execution_;
  std::vector<Tensor> outputs_;
  WorkspacePool workspaces_;
  WorkspacePool::Lease lease_;
  Memory memory_;
  ThreadPool& threads_;
  std::vector<std::vector<double>> samples_;
};

}  // namespace

Profile measure_profile(const Program& written, const CompileOptions& compile_options,
                        std::span<const ConstTensorView> feeds, const ProfileOptions& options) {
  if (options.runs < 1)
    fail(ErrorCode::invalid_argument, "Graph: runs is ", options.runs, ", but must be at least 1");
  check_feeds(written, feeds);
  ThreadPool& threads = pool_or_default(options.pool);
  Stopwatch before(optimise(written, {.skip = passes()}), feeds, threads);
  Stopwatch after(optimise(written, compile_options), feeds, threads);
  for (int run = 0; run < options.runs; ++run) {
    before.sample();
    after.sample();
  }
  Profile profile{before.result(), after.result()};
  profile.advice = advise(written, compile_options, profile);
  return profile;
}

}  // namespace normfuse::graph
