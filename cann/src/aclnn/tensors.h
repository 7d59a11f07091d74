#pragma once

#include <cstdint>
#include <string_view>

#include "aclnn/acl_meta.h"
#include "normfuse/tensor.h"

namespace normfuse::cann {

/// What an aclTensor says now, in the library's terms.
struct TensorArgument {
  /// Row-major strides are left out.
  TensorDesc desc{};
  void* storage = nullptr;
  /// In elements.
  std::int64_t offset = 0;
};

TensorArgument read_tensor(const aclTensor* tensor, std::string_view name);

void set_storage(aclTensor* tensor, void* storage);

}  // namespace normfuse::cann
