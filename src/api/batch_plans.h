#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "api/planned_call.h"

namespace normfuse {

/// What serves any batch up to `PlanOptions::max_batch`. The best mode, threads and kind of store
/// depend on the size, so there is a plan for each power of two. A batch runs as a part of the
/// smallest that holds it.
class BatchPlans {
 public:
  BatchPlans(const OperatorRules& rules, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
             const Attributes& attributes, const PlanOptions& options);

  void run(std::int64_t batch, ListView<const void*> inputs, ListView<void*> outputs,
           const Context& context) const;

  /// With the batch as kUnknownLength.
  const CheckedCall& call() const { return call_; }
  const Tiling& tiling() const { return plans_.back().tiling(); }
  std::size_t workspace_size() const { return workspace_size_; }

 private:
  std::int64_t batch_of_plan(std::size_t index) const;

  CheckedCall call_;
  std::int64_t max_batch_;
  /// For 0, 1, 2, 4 and so on, and last for the largest.
  std::deque<PlannedCall> plans_;
  std::size_t workspace_size_ = 0;
};

}  // namespace normfuse
