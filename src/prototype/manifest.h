#pragma once

#include <string>

#include "prototype/rules.h"

namespace normfuse {

/// The JSON that docs/manifests.md describes.
std::string write_manifest(const OperatorRules& op);

}  // namespace normfuse
