/* The acl runtime, served by normfuse on the CPU. This header is enough for all of it. */
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_mdl.h"
#include "acl/acl_rt.h"

/* `configPath` is null, empty, or a readable file. Repeating either call is harmless. */
NORMFUSE_CANN_API aclError aclInit(const char* configPath);
/* Frees every executor that is left. */
NORMFUSE_CANN_API aclError aclFinalize(void);
