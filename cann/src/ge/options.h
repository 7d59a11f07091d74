#pragma once

#include "ge/ge_api.h"
#include "normfuse/graph.h"

namespace normfuse::cann {

/// `inherited`, changed as the options say. An unknown key or value is an Error.
CompileOptions with_options(CompileOptions inherited, const ge::detail::Options& options);

}  // namespace normfuse::cann
