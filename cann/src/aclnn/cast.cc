#include <array>

#include "aclnn/call.h"
#include "aclnnop/aclnn_cast.h"
#include "normfuse/elementwise.h"
#include "support/dtypes.h"
#include "types.h"

using namespace normfuse;
using namespace normfuse::cann;

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype, aclTensor* out,
                                      uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare(__func__, workspaceSize, executor, [&](Call& call) {
    const std::array in{call.input("self", self)};
    const std::array result{call.output("out", out)};
    const DType to = to_dtype(dtype, "dtype");
    call.plan("Cast", in, result,
              {{"dtype", to}, {"mode", is_integer(to) ? CastMode::trunc : CastMode::rint}});
  });
}
NORMFUSE_DEFINE_LAUNCH(aclnnCast)
