#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <utility>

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

namespace detail {

/// An Operation as the library has it, with no std::string. That type has two layouts, of which
/// _GLIBCXX_USE_CXX11_ABI picks one, so it never crosses the library's border.
class NORMFUSE_ATB_API Engine {
 public:
  virtual ~Engine() = default;

  virtual const char* GetName() const = 0;
  virtual uint32_t GetInputNum() const = 0;
  virtual uint32_t GetOutputNum() const = 0;
  virtual Status InferShape(const SVector<TensorDesc>& in, SVector<TensorDesc>& out) const = 0;
  virtual Status Setup(const VariantPack& pack, uint64_t& workspace_size, Context* context) = 0;
  virtual Status Execute(const VariantPack& pack, uint8_t* workspace, uint64_t workspace_size,
                         Context* context) = 0;
};

}  // namespace detail

// A process may have code with each layout, and the linker must not take one for the other.
#if defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
inline namespace old_strings {
#else
inline namespace new_strings {
#endif

/// Defined for the structs of atb/infer_op_params.h.
template <class OpParam>
Status CreateOperation(const OpParam& opParam, Operation** operation);

/// What that gives. It is compiled with the program, and so has the program's strings.
class BuiltInOperation final : public Operation {
 public:
  template <class OpParam>
  static Status Create(const OpParam& param, Operation** operation,
                       Status (*create_engine)(const OpParam&, detail::Engine**)) {
    detail::Engine* engine = nullptr;
    const Status status = create_engine(param, operation != nullptr ? &engine : nullptr);
    if (status != NO_ERROR || operation == nullptr) return status;
    std::unique_ptr<detail::Engine> owned(engine);
    Operation* made = new (std::nothrow) BuiltInOperation(std::move(owned));
    if (made == nullptr) return ERROR_OUT_OF_HOST_MEMORY;
    *operation = made;
    return NO_ERROR;
  }

  std::string GetName() const override { return engine_->GetName(); }
  uint32_t GetInputNum() const override { return engine_->GetInputNum(); }
  uint32_t GetOutputNum() const override { return engine_->GetOutputNum(); }
  Status InferShape(const SVector<TensorDesc>& in, SVector<TensorDesc>& out) const override {
    return engine_->InferShape(in, out);
  }
  Status Setup(const VariantPack& pack, uint64_t& workspace_size, Context* context) override {
    return engine_->Setup(pack, workspace_size, context);
  }
  Status Execute(const VariantPack& pack, uint8_t* workspace, uint64_t workspace_size,
                 Context* context) override {
    return engine_->Execute(pack, workspace, workspace_size, context);
  }

 private:
  explicit BuiltInOperation(std::unique_ptr<detail::Engine> engine) : engine_(std::move(engine)) {}

  std::unique_ptr<detail::Engine> engine_;
};

}  // namespace

NORMFUSE_ATB_API Status DestroyOperation(Operation* operation);

}  // namespace atb
