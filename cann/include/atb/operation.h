#pragma once

#include <cstdint>
#include <string>

#include "atb/context.h"
#include "atb/types.h"

namespace atb {

/// Clients derive from it, so it can never gain a pure virtual function.
class NORMFUSE_ATB_API Operation {
 public:
  virtual ~Operation() = default;

  virtual std::string GetName() const = 0;
  virtual uint32_t GetInputNum() const = 0;
  virtual uint32_t GetOutputNum() const = 0;
  virtual Status InferShape(const SVector<TensorDesc>& inTensorDescs,
                            SVector<TensorDesc>& outTensorDescs) const = 0;

  /// Checks and plans for these tensors. It may be called again for others.
  virtual Status Setup(const VariantPack& variantPack, uint64_t& workspaceSize,
                       Context* context) = 0;
  /// Runs on tensors described as in the last Setup. Their addresses may have changed.
  virtual Status Execute(const VariantPack& variantPack, uint8_t* workspace, uint64_t workspaceSize,
                         Context* context) = 0;
};

/// Defined for the structs of atb/infer_op_params.h.
template <class OpParam>
NORMFUSE_ATB_API Status CreateOperation(const OpParam& opParam, Operation** operation);

NORMFUSE_ATB_API Status DestroyOperation(Operation* operation);

}  // namespace atb
