#pragma once

#include "acl/acl_base.h"

namespace normfuse::cann {

/// Throws unless `stream` is live, or null for the default one.
void check_stream(aclrtStream stream);

}  // namespace normfuse::cann
