#pragma once

#include "normfuse/norms.h"
#include "normfuse/plan.h"

namespace normfuse::cann {

/// NORMFUSE_SOC and NORMFUSE_ROUNDING.
struct Settings {
  Product product;
  Rounding rounding;
};

/// Reads the environment on first use.
Settings settings();

/// Reads it again.
void reload_settings();

}  // namespace normfuse::cann
