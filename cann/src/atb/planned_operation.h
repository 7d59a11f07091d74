#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "atb/operation.h"
#include "normfuse/plan.h"
#include "support/fork.h"

namespace normfuse::cann {

/// How an ATB operation becomes a call of one of the library's operators.
struct OperationRecipe {
  std::string op;
  /// ATB's tensors in the operator's order, with an empty name for each that ATB lacks. Those at
  /// the end need none.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  Attributes attributes;
  /// Puts the inputs and attributes in the operator's terms, and holds them to ATB's own limits.
  std::function<void(std::vector<TensorDesc>&, Attributes&)> translate;
  /// Whether the last two inputs are host tensors with the first one's strides and offset.
  bool is_strided = false;
  /// Whether the second output lacks the last axis, which for the operator is 1.
  bool has_scale_for_each_row = false;
};

class PlannedOperation final : public atb::detail::Engine {
 public:
  explicit PlannedOperation(OperationRecipe recipe);

  const char* GetName() const override { return name_.c_str(); }
  uint32_t GetInputNum() const override { return input_places_.size(); }
  uint32_t GetOutputNum() const override { return output_places_.size(); }
  atb::Status InferShape(const atb::SVector<atb::TensorDesc>& in,
                         atb::SVector<atb::TensorDesc>& out) const override;
  atb::Status Setup(const atb::VariantPack& pack, uint64_t& workspace_size,
                    atb::Context* context) override;
  atb::Status Execute(const atb::VariantPack& pack, uint8_t* workspace, uint64_t workspace_size,
                      atb::Context* context) override;

 private:
  struct Translated {
    std::vector<TensorDesc> inputs;
    std::vector<TensorDesc> outputs;
    Attributes attributes;
  };

  template <class Item>
  Translated translate_inputs(const atb::SVector<Item>& inputs) const;
  Translated translate(const atb::VariantPack& pack) const;
  const void* address_of_input(const atb::VariantPack& pack, std::size_t index) const;
  void check_bounds(const atb::VariantPack& pack, const Plan& plan) const;

  const OperationRecipe recipe_;
  std::string name_;
  /// For each of ATB's tensors, which of the operator's it is.
  std::vector<std::size_t> input_places_;
  std::vector<std::size_t> output_places_;
  std::size_t operator_outputs_;
  ForkSafeMutex mutex_;
  /// From the last Setup, if that succeeded.
  std::optional<Plan> plan_;
};

}  // namespace normfuse::cann
