// Choosing threads and the kind of store, from how many bytes a call moves. Sizes are float64
// because a broadcast view can stand for more than 2^63 bytes of traffic.
#pragma once

#include <cstdint>

#include "core/machine.h"
#include "cpu/targets.h"
#include "normfuse/kernel.h"

namespace normfuse {

/// About 3 microseconds of work. Handing a spinning thread its part takes nearly as long.
inline constexpr double kLeastBytesPerThread = 256 << 10;

int threads_worth(double bytes, double least_each, std::int64_t available);

bool exceeds_caches(double bytes, const Caches& caches, int threads);

/// For an operator that passes over its tensors once, and has no tiling modes.
struct SinglePass {
  SinglePass(const Signature& call, const PlanOptions& options)
      : SinglePass(call.op(), call.inputs(), call.outputs(), options) {}
  SinglePass(std::string_view op, ListView<TensorDesc> inputs, ListView<TensorDesc> outputs,
             const PlanOptions& options);

  const cpu::Target& target;
  Tiling tiling;
};

}  // namespace normfuse
