// For front ends that get each call whole, while a model makes the same few again and again.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>

#include "normfuse/plan.h"

namespace normfuse {

/// The last 16 different plans. Not thread-safe.
class PlanCache {
 public:
  /// `op` must outlive this. Of the options, only `threads` and `product` may be set.
  const Plan& find(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
                   const Attributes& attributes, const PlanOptions& options) {
    const int threads = options.threads != 0 ? -options.threads : get_thread_pool().worker_count();
    for (const std::optional<Entry>& entry : entries_) {
      if (entry && entry->op == op && entry->product == options.product &&
          entry->threads == threads && entry->infers == outputs.empty() &&
          std::ranges::equal(entry->plan.inputs(), inputs) &&
          std::ranges::equal(entry->attributes, attributes, is_same) &&
          (entry->infers || std::ranges::equal(entry->plan.outputs(), outputs))) {
        return entry->plan;
      }
    }
    const Entry added{op,         options.product,
                      threads,    outputs.empty(),
                      attributes, Plan(op, inputs, outputs, attributes, options)};
    return entries_[oldest_++ % entries_.size()].emplace(added).plan;
  }

 private:
  // -0 equals 0, but can give other bits.
  static bool is_same(const Attribute& a, const Attribute& b) {
    const auto is_negative = [](double number) { return std::signbit(number); };
    if (a != b) return false;
    if (const auto* number = a.value.get_if<double>())
      return is_negative(*number) == is_negative(*b.value.get_if<double>());
    const auto* list = a.value.get_if<std::vector<double>>();
    return list == nullptr || std::ranges::equal(*list, *b.value.get_if<std::vector<double>>(), {},
                                                 is_negative, is_negative);
  }

  struct Entry {
    std::string_view op;
    std::optional<Product> product;
    /// Negative where it is a cap too.
    int threads;
    bool infers;
    Attributes attributes;
    Plan plan;
  };

  std::array<std::optional<Entry>, 16> entries_;
  std::size_t oldest_ = 0;
};

}  // namespace normfuse
