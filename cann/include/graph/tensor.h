#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

#include "ascend_string.h"
#include "ge_error_codes.h"
#include "types.h"

namespace ge {

class NORMFUSE_GE_API Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> dims) : dims_(std::move(dims)) {}
  Shape(std::initializer_list<int64_t> dims) : dims_(dims) {}

  std::vector<int64_t> GetDims() const { return dims_; }
  /// 0 for an unknown rank.
  size_t GetDimNum() const;
  /// 0 for an axis that it lacks.
  int64_t GetDim(size_t axis) const { return axis < GetDimNum() ? dims_[axis] : 0; }
  /// The number of elements: 1 for a scalar, and -1 if it is unknown or too large.
  int64_t GetShapeSize() const;

 private:
  std::vector<int64_t> dims_;
};

class NORMFUSE_GE_API TensorDesc {
 public:
  /// Reads as a float scalar. On a port it says nothing about the dtype until `SetDataType`.
  TensorDesc() = default;
  explicit TensorDesc(Shape shape, Format format = FORMAT_ND, DataType type = DT_FLOAT)
      : shape_(std::move(shape)), format_(format), type_(type), has_type_(true) {}

  Shape GetShape() const { return shape_; }
  void SetShape(const Shape& shape) { shape_ = shape; }
  Format GetFormat() const { return format_; }
  void SetFormat(Format format) { format_ = format; }
  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) {
    type_ = type;
    has_type_ = true;
  }
  /// Only remembered: no shape is padded here, so the shape's own rank is the real one.
  int64_t GetRealDimCnt() const { return real_dim_count_; }
  void SetRealDimCnt(int64_t count) { real_dim_count_ = count; }

 private:
  friend struct detail::Access;
  Shape shape_;
  Format format_ = FORMAT_ND;
  DataType type_ = DT_FLOAT;
  bool has_type_ = false;
  int64_t real_dim_count_ = 0;
};

/// A shared handle to a desc and to host memory. Sizes are in bytes, and data that is passed in is
/// copied. That the size fits the desc is checked when a graph uses the tensor.
class NORMFUSE_GE_API Tensor {
 public:
  Tensor();
  explicit Tensor(const TensorDesc& desc);
  /// These two are left with no data where `SetData` would fail.
  Tensor(const TensorDesc& desc, const uint8_t* data, size_t size);
  Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data);

  // Declared so that a move copies, and no handle is ever empty.
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  TensorDesc GetTensorDesc() const;
  graphStatus SetTensorDesc(const TensorDesc& desc);
  /// 0 for an unknown rank.
  size_t GetShapeDimNum() const;

  const uint8_t* GetData() const;
  uint8_t* GetData();
  size_t GetSize() const;
  graphStatus SetData(const uint8_t* data, size_t size);
  graphStatus SetData(const std::vector<uint8_t>& data);

  /// A copy that shares nothing.
  Tensor Clone() const;

 private:
  friend struct detail::Access;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ge
