#pragma once

#include "atb/types.h"

namespace atb {

class NORMFUSE_ATB_API Context {
 public:
  virtual ~Context() = default;

  /// Until one is set, operations run on the default stream.
  virtual Status SetExecuteStream(aclrtStream stream) = 0;
  virtual aclrtStream GetExecuteStream() const = 0;

  /// Only remembered: on the CPU there is no tiling data to copy.
  virtual Status SetAsyncTilingCopyStatus(bool enable) = 0;
  virtual bool GetAsyncTilingCopyStatus() const = 0;
};

NORMFUSE_ATB_API Status CreateContext(Context** context);
NORMFUSE_ATB_API Status DestroyContext(Context* context);

}  // namespace atb
