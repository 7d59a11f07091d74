#pragma once

#include <cstdlib>

namespace normfuse::test {

/// scripts/test takes every kind of case, and scripts/test-long many more of each.
inline bool is_long_run() { return std::getenv("NORMFUSE_LONG_TESTS") != nullptr; }

}  // namespace normfuse::test
