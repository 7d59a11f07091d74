// Which vector targets are compiled, and which one runs. Include this before any Highway header.
#pragma once

// Highway's other targets would add build time and nothing that these kernels use. A sanitized
// build is slow, so it may make do with one target that has fused multiply-add and one that has
// not.
#ifdef NORMFUSE_FEW_TARGETS
#define HWY_DISABLED_TARGETS (~(HWY_AVX2 | NORMFUSE_NEON | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSSE3 | HWY_SVE | NORMFUSE_NEON | HWY_EMU128 | HWY_SCALAR))
#endif

#include <cstddef>
#include <string_view>
#include <vector>

#include "core/float_dispatch.h"

namespace normfuse::cpu {

struct Target {
  std::string_view name;
  /// Into a table made by HWY_EXPORT.
  std::size_t table_index;
};

/// Those that this CPU runs and NORMFUSE_TARGET allows, best first. Never empty.
const std::vector<Target>& usable_targets();

/// The best one if `name` is empty. `op` is for the message.
const Target& find_target(std::string_view name, std::string_view op);

}  // namespace normfuse::cpu

/// The version for `target` of a function that went through HWY_EXPORT. Highway's own dispatch has
/// one choice per process, which other libraries share; a plan needs its own.
#define NORMFUSE_FOR_TARGET(function, target) HWY_DISPATCH_TABLE(function)[(target).table_index]
