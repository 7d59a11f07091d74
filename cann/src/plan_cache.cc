#include "plan_cache.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "settings.h"

namespace normfuse::cann {
namespace {

struct Entry {
  std::string_view op;
  Product product;
  int threads;
  Attributes attributes;
  Plan plan;
};

struct Cache {
  std::mutex mutex;
  std::array<std::optional<Entry>, 16> entries;
  std::size_t oldest = 0;
};

}  // namespace

Plan cached_plan(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
                 const Attributes& attributes) {
  // Never destroyed, so that calls from static destructors still work.
  static Cache& cache = *new Cache;
  const Product product = settings().product;
  const int threads = get_num_threads();
  const std::lock_guard lock(cache.mutex);
  for (const std::optional<Entry>& entry : cache.entries) {
    if (entry && entry->op == op && entry->product == product && entry->threads == threads &&
        std::ranges::equal(entry->plan.inputs(), inputs) && entry->attributes == attributes &&
        std::ranges::equal(entry->plan.outputs(), outputs)) {
      return entry->plan;
    }
  }
  std::optional<Entry>& replaced = cache.entries[cache.oldest++ % cache.entries.size()];
  replaced = Entry{op, product, threads, attributes,
                   Plan(op, inputs, outputs, attributes, {.product = product})};
  return replaced->plan;
}

}  // namespace normfuse::cann
