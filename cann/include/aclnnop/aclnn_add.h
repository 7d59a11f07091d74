/* out = self + alpha * other, with broadcasting. */
#pragma once

#include "aclnn/aclnn_base.h"

NORMFUSE_CANN_API aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self,
                                                       const aclTensor* other,
                                                       const aclScalar* alpha, aclTensor* out,
                                                       uint64_t* workspaceSize,
                                                       aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnAdd(void* workspace, uint64_t workspaceSize,
                                       aclOpExecutor* executor, aclrtStream stream);

NORMFUSE_CANN_API aclnnStatus aclnnInplaceAddGetWorkspaceSize(const aclTensor* selfRef,
                                                              const aclTensor* other,
                                                              const aclScalar* alpha,
                                                              uint64_t* workspaceSize,
                                                              aclOpExecutor** executor);

NORMFUSE_CANN_API aclnnStatus aclnnInplaceAdd(void* workspace, uint64_t workspaceSize,
                                              aclOpExecutor* executor, aclrtStream stream);
