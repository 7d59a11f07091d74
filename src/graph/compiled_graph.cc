#include <algorithm>
#include <list>
#include <mutex>

#include "api/context.h"
#include "core/parallel.h"
#include "graph/describe.h"
#include "graph/inference.h"
#include "graph/passes/passes.h"
#include "graph/profiler.h"
#include "graph/run_checks.h"
#include "graph/text.h"
#include "graph/workspace.h"
#include "support/allocating.h"
#include "support/fork.h"

namespace normfuse {

using namespace graph;

namespace {

using Feeds = std::span<const ConstTensorView>;

std::vector<TensorDesc> descs_of(Feeds feeds) {
  std::vector<TensorDesc> descs(feeds.size());
  std::ranges::transform(feeds, descs.begin(), &ConstTensorView::desc);
  return descs;
}

CompileOptions checked(CompileOptions options) {
  if (options.max_plans == 0)
    fail(ErrorCode::invalid_argument, "Graph: max_plans is 0, but must be at least 1");
  for (const Pass pass : options.skip) {
    if (std::ranges::count(passes(), pass) == 0)
      fail(ErrorCode::invalid_argument, "Graph: there is no pass ", static_cast<int>(pass),
           " to skip");
  }
  return options;
}

// The body of a public function.
template <class Body>
auto entered(const Body& body) {
  const DefaultFloatMode mode;
  return allocating("Graph", body);
}

}  // namespace

// The passes run anew for each shape, so what an unknown length hides needs no guard.
class CompiledGraph::State {
 public:
  State(const detail::GraphText& text, const CompileOptions& given)
      : options(checked(given)), declared(text.link()) {}

  Execution prepare(ListView<TensorDesc> feeds, int threads) const {
    return {optimise(specialise(declared, feeds), options), threads};
  }

  std::shared_ptr<const Execution> find(Feeds feeds, const Context& context) {
    const int threads = usable_workers(pool_or_default(context.pool));
    const auto matches = [&](const Cached& cached) {
      return cached.threads == threads &&
             std::ranges::equal(cached.feeds, feeds, {}, {}, &ConstTensorView::desc);
    };
    std::unique_lock lock(mutex_);
    auto found = std::ranges::find_if(cache_, matches);
    if (found == cache_.end()) {
      lock.unlock();
      Cached added{descs_of(feeds), threads};
      added.execution = std::make_shared<const Execution>(prepare(added.feeds, threads));
      lock.lock();
      found = std::ranges::find_if(cache_, matches);
      if (found == cache_.end()) found = cache_.insert(cache_.end(), std::move(added));
    }
    cache_.splice(cache_.begin(), cache_, found);
    if (cache_.size() > options.max_plans) cache_.pop_back();
    return found->execution;
  }

  void run(const Execution& execution, Memory memory, const Context& context) {
    const bool has_workspace = !context.workspace.empty();
    const std::size_t from_caller = has_workspace ? execution.workspace_size() : 0;
    check_context(context, DeviceKind::cpu, from_caller, "Graph");
    memory.workspace = context.workspace.first(from_caller);
    check_feeds(execution.program(), memory.feeds);
    check_overlaps(execution.program(), memory);
    WorkspacePool::Lease lease(workspaces_, execution.workspace_size() - from_caller);
    if (!has_workspace) memory.workspace = lease.bytes();
    for (std::size_t i = 0; i < execution.step_count(); ++i)
      execution.run_step(i, memory, context.pool);
  }

  const CompileOptions options;
  const Program declared;

 private:
  struct Cached {
    std::vector<TensorDesc> feeds;
    int threads;
    std::shared_ptr<const Execution> execution{};
  };

  ForkSafeMutex mutex_;
  /// The one used last comes first.
  std::list<Cached> cache_;
  WorkspacePool workspaces_;
};

CompiledGraph::CompiledGraph(const Graph& graph, const CompileOptions& options)
    : state_(entered([&] { return std::make_shared<State>(*graph.text_, options); })) {}

std::vector<Tensor> CompiledGraph::run(ListView<ConstTensorView> feeds,
                                       const Context& context) const {
  return entered([&] {
    const std::shared_ptr<const Execution> execution = state_->find(feeds, context);
    std::vector<Tensor> outputs = execution->make_outputs();
    state_->run(*execution, {.feeds = feeds, .made = outputs}, context);
    return outputs;
  });
}

void CompiledGraph::run_into(ListView<ConstTensorView> feeds, ListView<TensorView> outputs,
                             const Context& context) const {
  entered([&] {
    const std::shared_ptr<const Execution> execution = state_->find(feeds, context);
    check_outputs(execution->program(), outputs);
    state_->run(*execution, {.feeds = feeds, .given = outputs}, context);
  });
}

std::vector<TensorDesc> CompiledGraph::infer(ListView<ConstTensorView> feeds,
                                             const Context& context) const {
  return entered([&] {
    const std::shared_ptr<const Execution> execution = state_->find(feeds, context);
    const Program& program = execution->program();
    std::vector<TensorDesc> descs;
    descs.reserve(program.outputs.size());
    for (const ValueId output : program.outputs)
      descs.emplace_back(program.desc(output)).strides = {};
    return descs;
  });
}

Schedule CompiledGraph::schedule() const {
  return entered([&] { return describe(optimise(state_->declared, state_->options)); });
}

Schedule CompiledGraph::schedule(ListView<TensorDesc> feeds) const {
  return entered([&] { return describe(state_->prepare(feeds, usable_workers())); });
}

Profile CompiledGraph::profile(ListView<ConstTensorView> feeds,
                               const ProfileOptions& options) const {
  return entered([&] {
    return measure_profile(specialise(state_->declared, descs_of(feeds)), state_->options, feeds,
                           options);
  });
}

}  // namespace normfuse
