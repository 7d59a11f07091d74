/* What every aclnn operator's header needs.

   An operator is two calls. aclnnXGetWorkspaceSize checks the arguments and gives a workspace size
   and an executor, which keeps copies of the descriptors. aclnnX runs it. */
#pragma once

#include "aclnn/acl_meta.h"

/* Optional: the same as aclInit and aclFinalize. */
NORMFUSE_CANN_API aclnnStatus aclnnInit(const char* configPath);
NORMFUSE_CANN_API aclnnStatus aclnnFinalize(void);
