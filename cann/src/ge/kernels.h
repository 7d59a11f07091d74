// Matching a node with the registered operator of its type's name.
#pragma once

#include <string>
#include <vector>

#include "ge/state.h"
#include "normfuse/attributes.h"
#include "normfuse/norms.h"

namespace normfuse::cann {

/// What the adapter needs of a manifest.
struct KernelNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// The choices of a norm's `rounding`.
  std::vector<std::string> roundings;
};

/// An Error if nothing of that name is registered.
KernelNames kernel_names(const std::string& type);

/// `rounding` is for a norm that sets none.
Attributes attributes_of(const ge::detail::Node& node, const KernelNames& kernel,
                         Rounding rounding);

}  // namespace normfuse::cann
