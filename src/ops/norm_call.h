// How a norm's prototype meets the row engine.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <memory>

#include "cpu/row_engine.h"
#include "normfuse/kernel.h"
#include "ops/norm_tiling.h"

namespace normfuse {

/// Which of the engine's operands each input and output of a prototype is, in its order.
struct NormRoles {
  /// For a tensor that the engine does not see.
  static constexpr cpu::Operand kUnseen = cpu::kOperands;

  constexpr NormRoles(std::initializer_list<cpu::Operand> of_inputs,
                      std::initializer_list<cpu::Operand> of_outputs) {
    std::copy(of_inputs.begin(), of_inputs.end(), inputs.begin());
    std::copy(of_outputs.begin(), of_outputs.end(), outputs.begin());
  }

  std::array<cpu::Operand, 6> inputs{};
  std::array<cpu::Operand, 4> outputs{};
};

/// A checked call, in the engine's terms. `signature` and `roles` must outlive it.
class NormCall {
 public:
  /// `math` has what comes from the attributes; the rest is filled in.
  NormCall(const Signature& signature, const NormRoles& roles, const cpu::NormMath& math);

  /// `row_parts` is into how many parts the rows can be cut for threads; 0 for any.
  NormWork work(std::int64_t row_parts = 0) const;
  cpu::RowEngine make_engine(const NormWork& work, const PlanOptions& options) const;
  cpu::Addresses addresses(InputData inputs, OutputData outputs) const;

  bool has(cpu::Operand operand) const { return math_.has(operand); }
  const Signature& signature() const { return signature_; }
  const cpu::NormMath& math() const { return math_; }
  const cpu::OperandDescs& descs() const { return descs_; }

 private:
  const Signature& signature_;
  const NormRoles& roles_;
  cpu::NormMath math_;
  cpu::OperandDescs descs_{};
};

/// Any forward norm, on the CPU.
class NormKernel final : public Kernel {
 public:
  NormKernel(const NormCall& call, const PlanOptions& options);

  void run(InputData inputs, OutputData outputs, const Context& context) const override;
  Tiling tiling() const override { return engine_.tiling(); }
  std::size_t workspace_size() const override { return workspace_size_; }

 private:
  NormKernel(const NormCall& call, const NormWork& work, const PlanOptions& options);

  NormCall call_;
  cpu::RowEngine engine_;
  std::size_t workspace_size_;
};

/// On the call's device.
std::unique_ptr<const Kernel> plan_norm(const NormCall& call, const PlanOptions& options);
std::unique_ptr<const Kernel> plan_norm_grad(const NormCall& call, const PlanOptions& options);

}  // namespace normfuse
