#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ascend_string.h"
#include "attr_value.h"
#include "ge_error_codes.h"
#include "tensor.h"
#include "types.h"

namespace ge {

class Graph;
using SubgraphBuilder = std::function<Graph()>;

namespace detail {
struct Family;
struct Node;
enum class Side { input, output };
enum class Presence { required, optional, dynamic };
}  // namespace detail

/// A shared handle to a node. The setters that chain have no status to return, so a mistake in one
/// is kept, and `Session::AddGraph` reports it.
class NORMFUSE_GE_API Operator {
 public:
  // The attribute kinds of REG_OP.
  using OpInt = int64_t;
  using OpFloat = float;
  using OpBool = bool;
  using OpString = std::string;
  using OpType = DataType;
  using OpTensor = Tensor;
  using OpBytes = std::vector<uint8_t>;
  using OpListInt = std::vector<int64_t>;
  using OpListFloat = std::vector<float>;
  using OpListBool = std::vector<bool>;
  using OpListString = std::vector<std::string>;
  using OpListType = std::vector<DataType>;
  using OpListTensor = std::vector<Tensor>;
  using OpListListInt = std::vector<std::vector<int64_t>>;

  /// No node.
  Operator() = default;
  // Declared so that a move copies.
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;

  bool IsEmpty() const { return node_ == nullptr; }
  graphStatus GetName(AscendString& name) const;
  graphStatus GetOpType(AscendString& type) const;
  std::string GetName() const {
    AscendString name;
    GetName(name);
    return name.GetString();
  }
  std::string GetOpType() const {
    AscendString type;
    GetOpType(type);
    return type.GetString();
  }

  Operator& SetInput(const AscendString& name, const Operator& source, uint32_t output = 0);
  Operator& SetInput(const AscendString& name, const Operator& source, const AscendString& output);

  /// What was set, or else `TensorDesc()`: inference does not write to an Operator.
  TensorDesc GetInputDescByName(const AscendString& name) const;
  TensorDesc GetOutputDescByName(const AscendString& name) const;
  graphStatus UpdateInputDesc(const AscendString& name, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(const AscendString& name, const TensorDesc& desc);

  /// Also for an attribute that the kernel has and the REG_OP lacks.
  Operator& SetAttr(const AscendString& name, const AttrValue& value);
  template <class T>
  graphStatus GetAttr(const AscendString& name, T& value) const {
    return FindAttr(name).GetValue(value);
  }

 protected:
  // For what REG_OP generates.

  /// An empty name is replaced by one of its own.
  Operator(const AscendString& name, const char* type);
  void DeclarePort(detail::Side side, detail::Presence presence, const char* name,
                   const TensorType& type);
  /// It is required if `initial` is empty.
  void DeclareAttr(const char* name, const AttrValue& initial);
  void DeclareSubgraph(const char* name);
  /// Makes the ports name0, name1 and so on, in place of any that an earlier call made.
  void CreateDynamicPorts(detail::Side side, const char* name, uint32_t count);
  static AscendString DynamicPortName(const char* name, uint32_t index) {
    return name + std::to_string(index);
  }

 private:
  friend struct detail::Access;
  AttrValue FindAttr(const AscendString& name) const;

  std::shared_ptr<detail::Family> family_;
  detail::Node* node_ = nullptr;
};

}  // namespace ge
