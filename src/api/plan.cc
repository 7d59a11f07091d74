#include "normfuse/plan.h"

#include <variant>

#include "api/batch_plans.h"
#include "api/registry.h"
#include "core/float_mode.h"
#include "cpu/targets.h"
#include "support/allocating.h"
#include "support/fail.h"
#include "support/limits.h"

namespace normfuse {
namespace {

void check_options(const PlanOptions& options, std::string_view op) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail(ErrorCode::invalid_argument, op, ": threads is ", options.threads, ", but must be 1 to ",
         kMaxThreads, ", or 0 for the default");
  }
  if (options.max_batch < 0 || options.max_batch > kMaxLength) {
    fail(ErrorCode::invalid_argument, op, ": max_batch is ", options.max_batch,
         ", but must be 1 to ", kMaxLength, ", or 0 for fixed lengths");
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

}  // namespace

struct Plan::State {
  template <class Kind>
  explicit State(std::in_place_type_t<Kind> kind, const auto&... arguments)
      : held(kind, arguments...) {}

  template <class Question>
  std::invoke_result_t<Question, const PlannedCall&> ask(const Question& question) const {
    const auto* plan = std::get_if<PlannedCall>(&held);
    return plan != nullptr ? question(*plan) : question(*std::get_if<BatchPlans>(&held));
  }
  const CheckedCall& call() const {
    return *ask([](const auto& plan) { return &plan.call(); });
  }

  std::variant<PlannedCall, BatchPlans> held;
};

Plan::Plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
           const Attributes& attributes, const PlanOptions& options) {
  const DefaultFloatMode mode;
  const auto make = [&](auto kind) {
    return std::make_shared<State>(kind, find_operator(op), inputs, outputs, attributes, options);
  };
  allocating(op, [&] {
    check_options(options, op);
    state_ = options.max_batch == 0 ? make(std::in_place_type<PlannedCall>)
                                    : make(std::in_place_type<BatchPlans>);
  });
}

void Plan::run(ListView<const void*> inputs, ListView<void*> outputs,
               const Context& context) const {
  if (const auto* plan = std::get_if<PlannedCall>(&state_->held))
    return plan->run({}, inputs, outputs, context);
  state_->call().refuse(ErrorCode::missing_argument,
                        "the plan has a max_batch, so it must be run with a batch");
}

void Plan::run_batch(std::int64_t batch, ListView<const void*> inputs, ListView<void*> outputs,
                     const Context& context) const {
  if (const auto* plans = std::get_if<BatchPlans>(&state_->held))
    return plans->run(batch, inputs, outputs, context);
  state_->call().refuse(ErrorCode::invalid_argument,
                        "a batch is given, but the plan has no max_batch");
}

std::span<const TensorDesc> Plan::inputs() const noexcept { return state_->call().input_descs; }
std::span<const TensorDesc> Plan::outputs() const noexcept { return state_->call().output_descs; }

const Tiling& Plan::tiling() const noexcept {
  return *state_->ask([](const auto& plan) { return &plan.tiling(); });
}

std::size_t Plan::workspace_size() const noexcept {
  return state_->ask([](const auto& plan) { return plan.workspace_size(); });
}

std::vector<std::string_view> targets() {
  return allocating("targets", [] {
    std::vector<std::string_view> names;
    for (const cpu::Target& target : cpu::usable_targets()) names.push_back(target.name);
    return names;
  });
}

}  // namespace normfuse
