#include "ops/calibration.h"

#include "core/layout.h"
#include "cpu/elementwise/element_loop.h"
#include "cuda/cast_launch.h"

namespace normfuse {
namespace {

// With the strides of 0 that repeat it.
TensorDesc spread_over(const Dims& row, const TensorDesc& desc) {
  TensorDesc spread{desc.dtype, row, row, Format::nd, desc.device};
  for (std::size_t back = 1; back <= row.size(); ++back)
    spread.strides[row.size() - back] =
        cpu::broadcast_stride_bytes(desc, back) / element_size(desc);
  return spread;
}

std::shared_ptr<const Kernel> plan_widening(std::string_view op, const TensorDesc& from,
                                            const PlanOptions& options) {
  if (from.device != Device()) return std::make_shared<cuda::CastLaunch>(op, from, DType::float32);
  const cpu::Target& target = cpu::find_target(options.target, op);
  return std::make_shared<cpu::ElementLoop>(
      std::span(&from, 1), TensorDesc{DType::float32, from.shape},
      cpu::find_cast(target, from.dtype, DType::float32, CastMode::none, false), Tiling(), target);
}

}  // namespace

CalibrationReader::CalibrationReader(const RowCall& call, const PlanOptions& options) {
  const Signature& signature = call.signature();
  const formulas::OperandTable& operands = call.operands();
  const Dims& x = operands.descs[operands.lead]->shape;
  const Dims row(std::span(x.end() - operands.row_axes, x.end()));
  for (std::size_t i = 0; operands.rows > 0 && i < factors_.size(); ++i) {
    const TensorDesc& desc = signature.input(kCalibrationPorts[i]);
    Factor& factor = factors_[i];
    factor.input = &desc - signature.inputs().data();
    if (is_absent(desc)) continue;
    factor.is_per_column = kCalibrationPorts[i] == "smooth" || count_elements(desc.shape) > 1;
    const std::int64_t count = factor.is_per_column ? operands.cols : 1;
    if (desc.dtype == DType::float32 && count_elements(desc.shape) == count &&
        is_dense(desc, desc.shape.size()))
      continue;
    factor.widening = plan_widening(signature.op(),
                                    factor.is_per_column ? spread_over(row, desc) : desc, options);
    factor.offset = room_size_;
    room_size_ += count * sizeof(float);
  }
}

formulas::Calibration CalibrationReader::read(InputData inputs, std::byte* room,
                                              const Context& context) const {
  const auto read_one = [&](const Factor& factor) -> formulas::Calibration::Factor {
    if (!factor.widening)
      return {static_cast<const float*>(inputs[factor.input]), factor.is_per_column};
    void* widened = room + factor.offset;
    factor.widening->run(inputs.subspan(factor.input, 1), {&widened, 1}, context);
    return {static_cast<const float*>(widened), factor.is_per_column};
  };
  return {read_one(factors_[0]), read_one(factors_[1]), read_one(factors_[2])};
}

}  // namespace normfuse
