#include "core/float_dispatch.h"

#include "support/fail.h"

namespace normfuse {

void refuse_dtype(DType dtype) {
  fail(ErrorCode::unsupported, "the kernel has no code for ", dtype);
}

}  // namespace normfuse
