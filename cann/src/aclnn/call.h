// Phase one of every operator: an adapter names its tensors, and then the operator that they go to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "aclnn/executor.h"
#include "errors.h"
#include "normfuse/plan.h"

namespace normfuse::cann {

class Call {
 public:
  /// A slot's index, or nothing for an operand that the C call lacks.
  struct Operand {
    std::size_t slot = Bindings::kNoSlot;
  };

  explicit Call(std::string_view launch_function) : launch_function_(launch_function) {}

  // In the order of the C parameters, which is how address setters count.
  Operand input(std::string_view name, const aclTensor* tensor);
  Operand optional_input(std::string_view name, const aclTensor* tensor);
  Operand output(std::string_view name, const aclTensor* tensor);
  /// An output that is not wanted may be anything.
  Operand output_if(bool wanted, std::string_view name, const aclTensor* tensor);

  const TensorDesc& desc(Operand operand) const { return descs_[operand.slot]; }

  /// Says that a row of x has that many axes, or those of `weights`.
  void set_rows(Operand x, std::size_t axes);
  void set_rows(Operand x, Operand weights) { set_rows(x, desc(weights).shape.size()); }
  /// Clients give a statistic with its normalised axes kept as ones, dropped, or (if it is
  /// row-major) in any shape of the right size. All are taken for the first.
  Operand per_row(Operand statistic);

  /// Plans `op`, whose operands are these, in its own order.
  void plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
            const Attributes& attributes);

  aclOpExecutor* executor() const { return executor_; }
  std::uint64_t workspace_size() const { return workspace_size_; }

 private:
  Operand add(std::string_view name, const aclTensor* tensor, bool is_output);

  std::string_view launch_function_;
  Dims statistic_shape_;
  Bindings bindings_;
  InlineVector<TensorDesc, kMaxTensors> descs_;
  InlineVector<std::int64_t, kMaxTensors> offsets_;
  aclOpExecutor* executor_ = nullptr;
  std::uint64_t workspace_size_ = 0;
};

/// NORMFUSE_ROUNDING.
Attribute rounding_attribute();

/// The body of `function`, an aclnnXGetWorkspaceSize. `describe` must end with `Call::plan`.
template <class Describe>
aclnnStatus prepare(std::string_view function, std::uint64_t* workspace_size,
                    aclOpExecutor** executor, const Describe& describe) noexcept {
  return aclnn_call(function, [&] {
    required(workspace_size, "workspaceSize");
    required(executor, "executor");
    Call call(function.substr(0, function.size() - std::string_view("GetWorkspaceSize").size()));
    describe(call);
    *workspace_size = call.workspace_size();
    *executor = call.executor();
  });
}

}  // namespace normfuse::cann
