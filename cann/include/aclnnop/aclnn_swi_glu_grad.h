/* The gradient of aclnnSwiGlu's x. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnSwiGluGradGetWorkspaceSize(const aclTensor* yGrad,
                                                              const aclTensor* x, int64_t dim,
                                                              const aclTensor* out,
                                                              uint64_t* workspaceSize,
                                                              aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnSwiGluGrad(void* workspace, uint64_t workspaceSize,
                                              aclOpExecutor* executor, aclrtStream stream);
