// Phase one of every operator: an adapter names its tensors, and then the operator that they go to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <string_view>

#include "aclnn/executor.h"
#include "errors.h"
#include "normfuse/plan.h"

namespace normfuse::cann {

class Call {
 public:
  /// A tensor of the C call, a view of one, or scratch space. By default, one that is left out.
  struct Operand {
    Place place{};
    /// Null for a tensor of the C call as it is.
    const TensorDesc* view = nullptr;
  };

  explicit Call(std::string_view launch_function) : launch_function_(launch_function) {}

  // In the order of the C parameters, which is how address setters count.
  Operand input(std::string_view name, const aclTensor* tensor);
  Operand optional_input(std::string_view name, const aclTensor* tensor);
  Operand output(std::string_view name, const aclTensor* tensor);
  /// An output that is not wanted may be anything.
  Operand output_if(bool wanted, std::string_view name, const aclTensor* tensor);

  /// Refuses a shape or strides that are too large to compute with.
  const TensorDesc& checked_desc(Operand operand) const;
  const TensorDesc& desc(Operand operand) const;
  bool has(Operand operand) const { return desc(operand).dtype != DType::none; }
  std::string_view name_of(Operand operand) const { return slots_[operand.place.slot].name; }

  /// Other elements of it, from that many after its first.
  Operand view(Operand of, const Dims& shape, const Dims& strides, std::int64_t offset = 0);
  /// Row-major, in the workspace.
  Operand scratch(DType dtype, const Dims& shape);
  /// A float32 1.
  Operand one();

  // Each refuses a tensor that is there and has something else.
  void require_dtype(Operand operand, ListView<DType> allowed) const;
  void require_shape(Operand operand, const Dims& shape) const;

  /// Says that a row of x has that many axes, or those of `weights`.
  void set_rows(Operand x, std::size_t axes);
  void set_rows(Operand x, Operand weights) { set_rows(x, desc(weights).shape.size()); }
  /// Clients give a statistic with its normalised axes kept as ones, dropped, or (if it is
  /// row-major) in any shape of the right size. All are taken for the first.
  Operand per_row(Operand statistic);

  /// Plans `op`, whose operands are these, in its own order, as the product would have it.
  void plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
            const Attributes& attributes);
  /// The same for a step of an adapter that knows the product's limits itself.
  void step(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
            const Attributes& attributes);
  void step(PlainStep work, ListView<Operand> inputs, ListView<Operand> outputs);

  std::uint64_t workspace_size() const { return steps_.workspace_size(); }
  /// After the last step.
  aclOpExecutor* finish();

 private:
  Operand add(std::string_view name, const aclTensor* tensor, bool is_output);
  void add_step(Step step, ListView<Operand> inputs, ListView<Operand> outputs);
  void add_plan(std::string_view op, ListView<Operand> inputs, ListView<Operand> outputs,
                const Attributes& attributes, bool is_held_to_product);

  std::string_view launch_function_;
  Dims statistic_shape_;
  Slots slots_;
  InlineVector<TensorDesc, kMaxTensors> descs_;
  InlineVector<std::int64_t, kMaxTensors> offsets_;
  std::forward_list<TensorDesc> views_;
  Steps steps_;
};

/// NORMFUSE_ROUNDING.
Attribute rounding_attribute();

/// The body of `function`, an aclnnXGetWorkspaceSize. `describe` gives the call its steps.
template <class Describe>
aclnnStatus prepare(std::string_view function, std::uint64_t* workspace_size,
                    aclOpExecutor** executor, const Describe& describe) noexcept {
  return aclnn_call(function, [&] {
    required(workspace_size, "workspaceSize");
    required(executor, "executor");
    Call call(function.substr(0, function.size() - std::string_view("GetWorkspaceSize").size()));
    describe(call);
    const std::uint64_t size = call.workspace_size();
    *executor = call.finish();
    *workspace_size = size;
  });
}

}  // namespace normfuse::cann
