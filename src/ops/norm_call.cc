#include "ops/norm_call.h"

#include "core/layout.h"
#include "core/parallel.h"
#include "cpu/weight_sums.h"
#include "ops/cuda_norm_kernel.h"
#include "ops/packing.h"

namespace normfuse {

NormCall::NormCall(const Signature& signature, const NormRoles& roles, const cpu::NormMath& math)
    : signature_(signature), roles_(roles), math_(math) {
  const auto cast = [&](const TensorDesc& desc, cpu::Operand role) {
    if (role == NormRoles::kUnseen || is_absent(desc)) return;
    descs_[role] = &desc;
    math_.dtypes[role] = desc.dtype;
  };
  for (std::size_t i = 0; i < signature.inputs().size(); ++i)
    cast(signature.inputs()[i], roles.inputs[i]);
  for (std::size_t i = 0; i < signature.outputs().size(); ++i) {
    cast(signature.outputs()[i], roles.outputs[i]);
  }
  // Rounding to float32 is no rounding.
  if (math_.dtype() == DType::float32) math_.rounding = Rounding::unfused;
  math_.keeps_x = math_.backward || !has(cpu::kX2) || has(cpu::kX);
  if (!math_.keeps_x) cast(*descs_[cpu::kY], cpu::kX);

  const Dims& shape = descs_[cpu::kX1]->shape;
  math_.cols = static_cast<double>(
      count_elements(shape, shape.size() - *signature.row_axes(), shape.size()));
  math_.inverse_cols = 1 / math_.cols;
  if (math_.backward)
    math_.odd_plane =
        cpu::WeightSums::odd_plane(math_.dtype(), static_cast<std::int64_t>(math_.cols));
}

NormWork NormCall::work(std::int64_t row_parts) const {
  const Dims& shape = descs_[cpu::kX1]->shape;
  const std::size_t leading = shape.size() - *signature_.row_axes();
  std::size_t bytes = 0;
  for (const cpu::Operand operand : {cpu::kX1, cpu::kX2, cpu::kY}) {
    bytes += size_of(math_.dtypes[operand]);
  }
  if (math_.backward) {
    bytes += size_of(math_.dtypes[cpu::kDResidual]);
  } else if (math_.keeps_x) {
    bytes += size_of(math_.dtypes[cpu::kX]) + size_of(math_.dtypes[cpu::kYFloat]);
  }
  const TensorDesc& x = *descs_[cpu::kX1];
  const bool is_placed_later =
      CheckedCall::behind(signature_).rules.inputs[0].layout == Layout::placed_by_kernel;
  const bool has_gaps =
      is_placed_later || (count_elements(shape) > 0 && !is_dense(x, shape.size()));
  return {math_.dtype(),
          count_elements(shape, 0, leading),
          count_elements(shape, leading, shape.size()),
          static_cast<std::int64_t>(bytes),
          row_parts,
          has_gaps};
}

cpu::RowEngine NormCall::make_engine(const NormWork& work, const PlanOptions& options) const {
  const cpu::Target& target = cpu::find_target(options.target, signature_.op());
  Tiling tiling = choose_tiling(work, caches(), get_num_threads(), options);
  tiling.target = target.name;
  return {math_, descs_, *signature_.row_axes(), tiling, target};
}

cpu::Addresses NormCall::addresses(InputData inputs, OutputData outputs) const {
  cpu::Addresses all{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (roles_.inputs[i] == NormRoles::kUnseen) continue;
    all[roles_.inputs[i]] = static_cast<std::byte*>(const_cast<void*>(inputs[i]));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    all[roles_.outputs[i]] = static_cast<std::byte*>(outputs[i]);
  }
  if (!math_.keeps_x) all[cpu::kX] = all[cpu::kY];
  return all;
}

NormKernel::NormKernel(const NormCall& call, const PlanOptions& options)
    : NormKernel(call, call.work(), options) {}

NormKernel::NormKernel(const NormCall& call, const NormWork& work, const PlanOptions& options)
    : call_(call),
      engine_(call.make_engine(work, options)),
      workspace_size_(may_split(work, options) ? cpu::RowEngine::split_workspace_size(work.cols)
                                               : 0) {}

void NormKernel::run(InputData inputs, OutputData outputs, const Context& context) const {
  const cpu::Addresses base = call_.addresses(inputs, outputs);
  parallel_ranges(context.pool, engine_.row_threads(), engine_.tiling().rows,
                  [&](std::int64_t first, std::int64_t last) {
                    engine_.run(base, first, last, context);
                    engine_.finish_thread();
                  });
}

std::unique_ptr<const Kernel> plan_norm(const NormCall& call, const PlanOptions& options) {
  if (call.signature().device() == Device()) return std::make_unique<NormKernel>(call, options);
  if (auto packing = plan_with_dense_rows(call.signature(), options)) return packing;
  return std::make_unique<CudaNormKernel>(call, options);
}

}  // namespace normfuse
