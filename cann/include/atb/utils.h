#pragma once

#include <cstdint>
#include <string>

#include "atb/types.h"

namespace atb {

/// A size is 0 for a desc that has no valid shape, or in bytes no valid dtype.
class NORMFUSE_ATB_API Utils {
 public:
  /// "normfuse", and its version.
  static std::string GetAtbVersion() { return VersionText(); }
  static uint64_t GetTensorSize(const Tensor& tensor);
  static uint64_t GetTensorSize(const TensorDesc& tensorDesc);
  static uint64_t GetTensorNumel(const Tensor& tensor);
  static uint64_t GetTensorNumel(const TensorDesc& tensorDesc);

 private:
  static const char* VersionText();
};

}  // namespace atb
