#include "api/planned_call.h"

#include <algorithm>
#include <array>

#include "api/context.h"
#include "api/verbose.h"
#include "core/float_mode.h"
#include "core/layout.h"
#include "core/parallel.h"
#include "ops/packing.h"
#include "support/fail.h"

namespace normfuse {
namespace {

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

// Out of line, so that none of its arithmetic can move out of the caller's DefaultFloatMode.
[[gnu::noinline]] PlannedCall::PlannedCall(const OperatorRules& rules, ListView<TensorDesc> inputs,
                                           ListView<TensorDesc> outputs,
                                           const Attributes& attributes, const PlanOptions& options,
                                           BatchPorts batched)
    : call_(rules, inputs, outputs, attributes, Unknowns::refused, options.product, batched),
      memory_rules_(call_),
      kernel_(plan_with_packing(call_, options)),
      tiling_(kernel_->tiling()),
      workspace_size_(kernel_->workspace_size()),
      needs_cap_(options.threads != 0 && tiling_.threads > options.threads),
      is_verbose_(is_verbose()) {
  check_options_were_used(options, tiling_, rules.name);
  if (options.threads != 0 && call_.on_device != Device())
    call_.refuse(ErrorCode::unsupported, "threads is set, but a GPU takes none");
  if (options.max_batch != 0 && as_batch_kernel(*kernel_) == nullptr)
    call_.refuse(ErrorCode::unsupported, "max_batch is set, but its kernel has fixed lengths");
  if (needs_cap_) tiling_.threads = options.threads;
}

void PlannedCall::run(BatchPart part, ListView<const void*> inputs, ListView<void*> outputs,
                      const Context& context) const {
  const std::span<const TensorDesc> descs = call_.input_descs;
  if (inputs.size() < descs.size() && std::ranges::all_of(descs.subspan(inputs.size()), is_absent))
      [[unlikely]] {
    std::array<const void*, kMaxPorts> padded{};
    std::ranges::copy(inputs, padded.begin());
    return run(part, std::span(padded).first(descs.size()), outputs, context);
  }
  check_context(context, call_.on_device.kind, workspace_size_, call_.rules.name);
  memory_rules_.check_addresses(inputs, outputs, context.workspace.first(workspace_size_),
                                part.planned - part.given);
  const DefaultFloatMode mode;
  if (!is_verbose_) [[likely]] {
    return run_kernel(part, inputs, outputs, context);
  }
  run_and_report(describe_call(call_) + (part.is_whole() ? "" : concat(" batch=", part.given)),
                 tiling_, context, [&] { run_kernel(part, inputs, outputs, context); });
}

void PlannedCall::run_kernel(BatchPart part, InputData inputs, OutputData outputs,
                             const Context& context) const {
  const auto run_in = [&](const Context& own) {
    if (part.is_whole()) return kernel_->run(inputs, outputs, own);
    static_cast<const BatchKernel&>(*kernel_).run_part(part, inputs, outputs, own);
  };
  if (!needs_cap_) return run_in(context);
  CappedPool capped(pool_or_default(context.pool), tiling_.threads);
  run_in({context.workspace, &capped, context.stream});
}

}  // namespace normfuse
