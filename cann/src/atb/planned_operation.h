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
  /// ATB's tensors, which are the operator's first ones. Its other outputs are left out.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::size_t operator_outputs;
  Attributes attributes;
  /// Puts the inputs and attributes in the operator's terms, and holds them to ATB's own limits.
  std::function<void(std::vector<TensorDesc>&, Attributes&)> translate;
  /// Whether the last two inputs are host tensors with the first one's strides and offset.
  bool is_strided = false;
};

class PlannedOperation final : public atb::Operation {
 public:
  explicit PlannedOperation(OperationRecipe recipe);

  std::string GetName() const override { return recipe_.op + "Operation"; }
  uint32_t GetInputNum() const override { return recipe_.inputs.size(); }
  uint32_t GetOutputNum() const override { return recipe_.outputs.size(); }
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
  ForkSafeMutex mutex_;
  /// From the last Setup, if that succeeded.
  std::optional<Plan> plan_;
};

}  // namespace normfuse::cann
