#include "normfuse/plan.h"

#include <algorithm>
#include <array>

#include "api/context.h"
#include "api/registry.h"
#include "api/verbose.h"
#include "core/float_mode.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/targets.h"
#include "ops/packing.h"
#include "prototype/checked_call.h"
#include "prototype/memory_rules.h"
#include "support/allocating.h"
#include "support/fail.h"

namespace normfuse {
namespace {

void check_options(const PlanOptions& options, std::string_view op) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail(ErrorCode::invalid_argument, op, ": threads is ", options.threads, ", but must be 1 to ",
         kMaxThreads, ", or 0 for the default");
  }
  if (options.mode > TilingMode::multi_n) {
    fail(ErrorCode::invalid_argument, op, ": the tiling mode is ", static_cast<int>(*options.mode),
         ", but must be 0 to 4");
  }
  if (options.product > kAllProducts.back()) {
    fail(ErrorCode::invalid_argument, op, ": the product is ", static_cast<int>(*options.product),
         ", but must be ", join(kAllProducts));
  }
}

void check_options_were_used(const PlanOptions& options, const Tiling& tiling,
                             std::string_view op) {
  const auto refuse = [&](const auto&... what) {
    fail(ErrorCode::unsupported, op, ": its kernel has no ", what...);
  };
  if (options.mode && options.mode != tiling.mode) refuse("tiling mode ", *options.mode);
  if (options.streaming && options.streaming != tiling.streaming) refuse("such kind of store");
  if (!options.target.empty() && options.target != tiling.target)
    refuse("target \"", options.target, "\"");
}

// Holds a kernel that does not plan its threads to PlanOptions::threads.
class CappedPool final : public ThreadPool {
 public:
  CappedPool(ThreadPool& pool, int most) : pool_(pool), most_(most) {}

  int worker_count() const override { return std::min(pool_.worker_count(), most_); }
  void parallel_for(int count, Task task, const void* state) override {
    pool_.parallel_for(count, task, state);
  }

 private:
  ThreadPool& pool_;
  int most_;
};

}  // namespace

struct Plan::State {
  // Out of line, so that none of its arithmetic can move out of the caller's DefaultFloatMode.
  [[gnu::noinline]] State(const OperatorRules& rules, ListView<TensorDesc> inputs,
                          ListView<TensorDesc> outputs, const Attributes& attributes,
                          const PlanOptions& options)
      : call(rules, inputs, outputs, attributes, Unknowns::refused, options.product),
        memory_rules(call),
        kernel(plan_with_packing(call, options)),
        tiling(kernel->tiling()),
        workspace_size(kernel->workspace_size()),
        needs_cap(options.threads != 0 && tiling.threads > options.threads),
        verbose(is_verbose()) {
    check_options_were_used(options, tiling, rules.name);
    if (options.threads != 0 && call.on_device != Device())
      call.refuse(ErrorCode::unsupported, "threads is set, but a GPU takes none");
    if (needs_cap) tiling.threads = options.threads;
  }

  bool may_leave_off(std::size_t first_input) const {
    return std::ranges::all_of(call.inputs().subspan(first_input), is_absent);
  }

  void run_kernel(InputData inputs, OutputData outputs, const Context& context) const {
    if (!needs_cap) return kernel->run(inputs, outputs, context);
    CappedPool capped(pool_or_default(context.pool), tiling.threads);
    kernel->run(inputs, outputs, {context.workspace, &capped, context.stream});
  }

  CheckedCall call;
  MemoryRules memory_rules;
  std::unique_ptr<const Kernel> kernel;
  Tiling tiling;
  std::size_t workspace_size;
  bool needs_cap;
  bool verbose;
};

Plan::Plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
           const Attributes& attributes, const PlanOptions& options) {
  const DefaultFloatMode mode;
  allocating(op, [&] {
    check_options(options, op);
    state_ = std::make_shared<State>(find_operator(op), inputs, outputs, attributes, options);
  });
}

void Plan::run(ListView<const void*> inputs, ListView<void*> outputs,
               const Context& context) const {
  const State& state = *state_;
  if (inputs.size() < state.call.input_descs.size() && state.may_leave_off(inputs.size()))
      [[unlikely]] {
    std::array<const void*, kMaxPorts> padded{};
    std::ranges::copy(inputs, padded.begin());
    return run(std::span(padded).first(state.call.input_descs.size()), outputs, context);
  }
  check_context(context, state.call.on_device.kind, state.workspace_size, state.call.rules.name);
  state.memory_rules.check_addresses(inputs, outputs,
                                     context.workspace.first(state.workspace_size));
  const DefaultFloatMode mode;
  if (!state.verbose) [[likely]] {
    return state.run_kernel(inputs, outputs, context);
  }
  run_and_report(describe_call(state.call), state.tiling, context,
                 [&] { state.run_kernel(inputs, outputs, context); });
}

std::span<const TensorDesc> Plan::inputs() const noexcept { return state_->call.inputs(); }
std::span<const TensorDesc> Plan::outputs() const noexcept { return state_->call.outputs(); }
const Tiling& Plan::tiling() const noexcept { return state_->tiling; }
std::size_t Plan::workspace_size() const noexcept { return state_->workspace_size; }

std::vector<std::string_view> targets() {
  return allocating("targets", [] {
    std::vector<std::string_view> names;
    for (const cpu::Target& target : cpu::usable_targets()) names.push_back(target.name);
    return names;
  });
}

}  // namespace normfuse
