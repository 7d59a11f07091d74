#include "plan_cache.h"

#include <mutex>

#include "settings.h"
#include "support/fork.h"
#include "support/plan_cache.h"

namespace normfuse::cann {

Plan cached_plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
                 const Attributes& attributes, bool is_held_to_product) {
  struct Shared {
    ForkSafeMutex mutex;
    PlanCache plans;
  };
  // Never destroyed, so that calls from static destructors still work.
  static Shared& shared = *new Shared;
  const Product product = settings().product;
  const std::lock_guard lock(shared.mutex);
  return shared.plans.find(op, inputs, outputs, attributes,
                           {.product = is_held_to_product ? std::optional(product) : std::nullopt});
}

}  // namespace normfuse::cann
