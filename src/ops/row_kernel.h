// Running a formula: this gives a prototype its kernels.
#pragma once

#include <cstddef>
#include <memory>

#include "core/batch_kernel.h"
#include "cpu/rows/engine.h"
#include "ops/row_call.h"
#include "ops/row_schedule.h"

namespace normfuse {

/// Returns the prototype with a planner that runs the formula, on each of its devices.
Prototype on_rows(Prototype prototype, const cpu::CompiledFormula& formula,
                  RowBinding::Renames renames = {});

/// A formula on the CPU. Threads share out its rows.
class RowKernel : public BatchKernel {
 public:
  RowKernel(const RowCall& call, const PlanOptions& options);
  RowKernel(const RowKernel&) = delete;

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override;
  Tiling tiling() const override { return engine_.tiling(); }
  std::size_t workspace_size() const override { return split_bytes_; }

 protected:
  RowCall call_;
  RowWork work_;
  cpu::RowEngine engine_;
  std::size_t split_bytes_;
};

/// For a call whose result is quantised.
std::unique_ptr<const Kernel> plan_quantising(const RowCall& call, const PlanOptions& options);

/// For a call with outputs that are summed over the rows.
std::unique_ptr<const Kernel> plan_in_bands(const RowCall& call, const PlanOptions& options);

}  // namespace normfuse
