#include "normfuse/plan.h"

#include <algorithm>
#include <chrono>

#include "api/allocating.h"
#include "api/verbose.h"
#include "core/float_mode.h"
#include "core/parallel.h"
#include "cpu/targets.h"
#include "ops/operators.h"
#include "prototype/kernel.h"
#include "prototype/memory_rules.h"
#include "prototype/signature.h"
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

void check_context(const Context& context, std::size_t workspace_size, const std::string& op) {
  if (context.stream != nullptr) {
    fail(ErrorCode::invalid_argument, op, ": the context has a stream, but the CPU takes none");
  }
  if (workspace_size == 0) return;
  const auto address = reinterpret_cast<std::uintptr_t>(context.workspace.data());
  const std::size_t given = address == 0 ? 0 : context.workspace.size();
  if (given < workspace_size) {
    fail(ErrorCode::invalid_workspace, op, ": the workspace has ", given, " bytes, but needs ",
         workspace_size);
  }
  if (address % alignof(double) != 0) {
    fail(ErrorCode::invalid_workspace, op, ": the workspace has an address of ", address % 8,
         " modulo 8, but must be aligned to 8 bytes");
  }
}

}  // namespace

struct Plan::State {
  // Out of line, so that none of its arithmetic can move out of the caller's DefaultFloatMode.
  [[gnu::noinline]] State(const Prototype& prototype, ListView<TensorDesc> inputs,
                          ListView<TensorDesc> outputs, const Attributes& attributes,
                          const PlanOptions& options)
      : signature(prototype, inputs, outputs, attributes, Unknowns::refused, options.product),
        memory_rules(signature),
        kernel(prototype.planner()(signature, options)),
        workspace_size(kernel->workspace_size()),
        verbose(is_verbose()) {}

  Signature signature;
  MemoryRules memory_rules;
  std::unique_ptr<const Kernel> kernel;
  std::size_t workspace_size;
  bool verbose;
};

Plan::Plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
           const Attributes& attributes, const PlanOptions& options) {
  const DefaultFloatMode mode;
  allocating(op, [&] {
    check_options(options, op);
    state_ = std::make_shared<State>(find_prototype(op), inputs, outputs, attributes, options);
  });
}

void Plan::run(ListView<const void*> inputs, ListView<void*> outputs,
               const Context& context) const {
  const State& state = *state_;
  check_context(context, state.workspace_size, state.signature.prototype.name());
  state.memory_rules.check_addresses(inputs, outputs,
                                     context.workspace.first(state.workspace_size));
  if (!state.verbose) [[likely]] {
    return state.kernel->run(inputs.data(), outputs.data(), context);
  }
  const DefaultFloatMode mode;
  const auto start = std::chrono::steady_clock::now();
  state.kernel->run(inputs.data(), outputs.data(), context);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  const int workers =
      usable_workers(context.threads != nullptr ? *context.threads : get_thread_pool());
  report_call(state.signature, tiling(), std::min(tiling().threads, workers), time.count());
}

std::span<const TensorDesc> Plan::inputs() const noexcept { return state_->signature.inputs; }
std::span<const TensorDesc> Plan::outputs() const noexcept { return state_->signature.outputs; }
const Tiling& Plan::tiling() const noexcept { return state_->kernel->tiling(); }
std::size_t Plan::workspace_size() const noexcept { return state_->workspace_size; }

std::vector<std::string_view> targets() {
  std::vector<std::string_view> names;
  for (const cpu::Target& target : cpu::usable_targets()) names.push_back(target.name);
  return names;
}

}  // namespace normfuse
