/* out = self as dtype: to nearest between floats, and toward zero into integers. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* self, aclDataType dtype,
                                                        aclTensor* out, uint64_t* workspaceSize,
                                                        aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnCast(void* workspace, uint64_t workspaceSize,
                                        aclOpExecutor* executor, aclrtStream stream);
