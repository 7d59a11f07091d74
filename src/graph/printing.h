// Pieces of text that the report, DOT and the trace share.
#pragma once

#include <string>
#include <string_view>

#include "normfuse/schedule.h"

namespace normfuse::graph {

/// Valid UTF-8, with control characters spelt as `\x0a`.
std::string printable(std::string_view text);

/// "float16[?, 4096]".
std::string text_of_desc(const TensorDesc& desc);
/// "12.3 us".
std::string text_of_seconds(double seconds);
/// Of a measured schedule: "12.3 us, 40% in casts, 8.0 MiB through intermediates".
std::string summary_of(const Schedule& schedule);

}  // namespace normfuse::graph
