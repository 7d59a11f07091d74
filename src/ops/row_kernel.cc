#include "ops/row_kernel.h"

#include "core/parallel.h"
#include "ops/cuda_row_kernel.h"
#include "ops/packing.h"

namespace normfuse {
namespace {

RowCall keeping_x(RowCall call) {
  call.keep_x();
  return call;
}

cpu::RowEngine make_engine(const RowCall& call, const RowWork& work, const PlanOptions& options) {
  const cpu::Target& target = cpu::find_target(options.target, call.signature().op());
  cpu::RowSchedule schedule = choose_schedule(work, caches(), usable_workers(), options);
  schedule.tiling.target = target.name;
  return {call.formula(), call.operands(), call.discards_x(), schedule, target};
}

std::unique_ptr<const Kernel> plan_rows(const RowCall& call, const PlanOptions& options) {
  if (call.signature().device() != Device()) {
    if (auto packing = plan_with_dense_rows(call.signature(), options)) return packing;
    return std::make_unique<CudaRowKernel>(call, options);
  }
  if (call.operands().quantises) return plan_quantising(call, options);
  if (!call.operands().outputs(formulas::Extent::summed).empty())
    return plan_in_bands(call, options);
  return std::make_unique<RowKernel>(call, options);
}

}  // namespace

Prototype on_rows(Prototype prototype, const cpu::CompiledFormula& formula,
                  RowBinding::Renames renames) {
  const RowBinding binding(prototype, formula, renames);
  return prototype.planner([binding](const Signature& call, const PlanOptions& options) {
    return plan_rows({call, binding}, options);
  });
}

RowKernel::RowKernel(const RowCall& call, const PlanOptions& options)
    : call_(keeping_x(call)),
      work_(work_of(call_)),
      engine_(make_engine(call_, work_, options)),
      split_bytes_(work_.has_statistic && may_split(work_, options)
                       ? cpu::RowEngine::split_workspace_size(work_.cols)
                       : 0) {}

void RowKernel::run_part(BatchPart part, InputData inputs, OutputData outputs,
                         const Context& context) const {
  const formulas::Addresses base = call_.addresses(inputs, outputs);
  parallel_ranges(context.pool, engine_.row_threads(), part.of(work_.rows),
                  [&](std::int64_t first, std::int64_t last) {
                    engine_.run(base, first, last, context);
                    engine_.finish_thread();
                  });
}

}  // namespace normfuse
