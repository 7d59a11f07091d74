#pragma once

#include <string>
#include <vector>

#include "graph/program.h"

namespace normfuse::graph {

/// `Profile::advice`, for the measurements in `profile`. The slowest cast comes first.
std::vector<std::string> advise(const Program& written, const CompileOptions& options,
                                const Profile& profile);

}  // namespace normfuse::graph
