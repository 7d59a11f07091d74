#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ascend_string.h"
#include "ge_error_codes.h"
#include "tensor.h"
#include "types.h"

namespace ge {

/// An attribute's value, of any kind that REG_OP knows. It keeps a copy, of a tensor's data too.
class NORMFUSE_GE_API AttrValue {
 public:
  using INT = int64_t;
  using FLOAT = float;
  using STR = std::string;

  AttrValue() = default;
  AttrValue(int32_t value) { hold<int64_t>(value); }
  AttrValue(uint32_t value) { hold<int64_t>(value); }
  AttrValue(int64_t value) { hold(value); }
  AttrValue(float value) { hold(value); }
  AttrValue(double value) { hold(static_cast<float>(value)); }
  AttrValue(bool value) { hold(value); }
  AttrValue(DataType value) { hold(value); }
  AttrValue(const char* value) { hold(AscendString(value)); }
  AttrValue(const std::string& value) { hold(AscendString(value)); }
  AttrValue(const AscendString& value) { hold(value); }
  AttrValue(const Tensor& value) { hold(value.Clone()); }
  AttrValue(const std::vector<int32_t>& list) {
    hold(std::vector<int64_t>(list.begin(), list.end()));
  }
  AttrValue(const std::vector<std::string>& list) {
    hold(std::vector<AscendString>(list.begin(), list.end()));
  }
  template <class Item>
  AttrValue(const std::vector<Item>& list) {
    hold(list);
  }

  bool IsEmpty() const { return value_ == nullptr; }

  /// Fails, and leaves `value` as it is, if that is of another kind.
  template <class T>
  graphStatus GetValue(T& value) const {
    if (kind_ != kind_of(&value)) return GRAPH_FAILED;
    value = copy_of(*static_cast<const T*>(value_.get()));
    return GRAPH_SUCCESS;
  }
  /// A DataType is also read as its number.
  graphStatus GetValue(int64_t& value) const {
    DataType type = DT_UNDEFINED;
    if (GetValue(type) != GRAPH_SUCCESS) return GetValue<int64_t>(value);
    value = type;
    return GRAPH_SUCCESS;
  }
  graphStatus GetValue(std::string& value) const {
    AscendString text;
    if (GetValue(text) != GRAPH_SUCCESS) return GRAPH_FAILED;
    value = text.GetString();
    return GRAPH_SUCCESS;
  }
  graphStatus GetValue(std::vector<std::string>& list) const {
    std::vector<AscendString> texts;
    if (GetValue(texts) != GRAPH_SUCCESS) return GRAPH_FAILED;
    list.clear();
    for (const AscendString& text : texts) list.emplace_back(text.GetString());
    return GRAPH_SUCCESS;
  }

 private:
  // A number for each type that can be held, since clients may be built without RTTI.
  static int kind_of(const int64_t*) { return 1; }
  static int kind_of(const float*) { return 2; }
  static int kind_of(const bool*) { return 3; }
  static int kind_of(const DataType*) { return 4; }
  static int kind_of(const AscendString*) { return 5; }
  static int kind_of(const Tensor*) { return 6; }
  static int kind_of(const uint8_t*) { return 7; }
  template <class Item>
  static int kind_of(const std::vector<Item>*) {
    return 8 * kind_of(static_cast<const Item*>(nullptr));
  }

  static Tensor copy_of(const Tensor& tensor) { return tensor.Clone(); }
  template <class T>
  static const T& copy_of(const T& value) {
    return value;
  }

  template <class T>
  void hold(const T& value) {
    value_ = std::make_shared<T>(value);
    kind_ = kind_of(&value);
  }

  int kind_ = 0;
  std::shared_ptr<const void> value_;
};

}  // namespace ge
