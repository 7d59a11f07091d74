#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/layouts/strided_walk.h"
#include "cpu/sequential_output.h"
#include "normfuse/kernel.h"

namespace normfuse::cpu {

/// Evenly spaced rows of x, cos and sin, and as many dense rows of the result.
struct RopeRows {
  std::array<const std::byte*, 3> inputs;
  StridedWalk::Offsets strides;
  std::byte* to;
  std::int64_t count;
  std::size_t cols;
};

/// InterleaveRope. The inputs are x, cos and sin, each with a dense last axis.
class RopeKernel final : public Kernel {
 public:
  RopeKernel(ListView<TensorDesc> inputs, const Tiling& tiling, const Target& target);

  void run(InputData inputs, OutputData outputs, const Context& context) const override;
  Tiling tiling() const override { return tiling_; }

 private:
  StridedWalk rows_;
  Tiling tiling_;
  std::int64_t row_bytes_;
  void (*rotate_)(const RopeRows&);
  StreamCopy stream_;
};

}  // namespace normfuse::cpu
