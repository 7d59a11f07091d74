/* out = silu(a) * b, for the halves a and b of x along dim. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnSwiGluGetWorkspaceSize(const aclTensor* x, int64_t dim,
                                                          const aclTensor* out,
                                                          uint64_t* workspaceSize,
                                                          aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnSwiGlu(void* workspace, uint64_t workspaceSize,
                                          aclOpExecutor* executor, aclrtStream stream);
