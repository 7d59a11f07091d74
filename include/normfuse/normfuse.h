// The whole public API.
#pragma once

#include "normfuse/attributes.h"
#include "normfuse/call.h"
#include "normfuse/dims.h"
#include "normfuse/dtype.h"
#include "normfuse/elementwise.h"
#include "normfuse/error.h"
#include "normfuse/half.h"
#include "normfuse/kernel.h"
#include "normfuse/list_view.h"
#include "normfuse/norms.h"
#include "normfuse/plan.h"
#include "normfuse/prototype.h"
#include "normfuse/rearrange.h"
#include "normfuse/registry.h"
#include "normfuse/tensor.h"
#include "normfuse/threads.h"
