#pragma once

#include <cstddef>
#include <memory>

#include "core/batch_kernel.h"
#include "prototype/checked_call.h"
#include "prototype/memory_rules.h"

namespace normfuse {

/// A checked call with known lengths, and its kernel.
class PlannedCall {
 public:
  /// Needs the default floating-point mode.
  PlannedCall(const OperatorRules& rules, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
              const Attributes& attributes, const PlanOptions& options, BatchPorts batched = {});
  PlannedCall(const PlannedCall&) = delete;

  void run(BatchPart part, ListView<const void*> inputs, ListView<void*> outputs,
           const Context& context) const;

  const CheckedCall& call() const { return call_; }
  const Tiling& tiling() const { return tiling_; }
  std::size_t workspace_size() const { return workspace_size_; }

 private:
  void run_kernel(BatchPart part, InputData inputs, OutputData outputs,
                  const Context& context) const;

  CheckedCall call_;
  MemoryRules memory_rules_;
  std::unique_ptr<const Kernel> kernel_;
  Tiling tiling_;
  std::size_t workspace_size_;
  bool needs_cap_;
  bool is_verbose_;
};

}  // namespace normfuse
