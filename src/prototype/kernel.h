#pragma once

#include <cstddef>

#include "normfuse/plan.h"

namespace normfuse {

/// What an operator's planner makes of one Signature: the choices, and the code to run.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// The addresses and the context have been checked. Safe on many threads; allocates nothing.
  virtual void run(const void* const* inputs, void* const* outputs,
                   const Context& context) const = 0;
  virtual const Tiling& tiling() const = 0;
  virtual std::size_t workspace_size() const = 0;
};

}  // namespace normfuse
