#pragma once

#include "graph/program.h"

namespace normfuse::graph {

/// `written` is specialised for the feeds, and no pass has changed it. This needs the default
/// floating-point mode.
Profile measure_profile(const Program& written, const CompileOptions& compile_options,
                        std::span<const ConstTensorView> feeds, const ProfileOptions& options);

}  // namespace normfuse::graph
