// Several elementwise steps, run a tile at a time. Memory sees each input read once and the output
// written once; the results in between stay in L1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "cpu/elementwise/span.h"
#include "cpu/layouts/strided_walk.h"
#include "cpu/sequential_output.h"
#include "normfuse/kernel.h"

namespace normfuse::cpu {

/// The inputs broadcast to the output, which is row-major and overlaps none of them.
class TileChain final : public Kernel {
 public:
  static constexpr std::size_t kMostInputs = 17;
  static constexpr std::size_t kMostSteps = 2 * kMostInputs;

  /// Operands are numbered: the inputs, and then each step's result. The last is the output.
  struct Step {
    SpanStep span;
    std::size_t a;
    std::size_t b;
    DType result;
  };

  TileChain(ListView<TensorDesc> inputs, const TensorDesc& output, std::vector<Step> steps,
            const Tiling& tiling, const Target& target);

  void run(InputData inputs, OutputData outputs, const Context& context) const override;
  Tiling tiling() const override { return tiling_; }

 private:
  struct Input {
    StridedWalk walk;
    std::int64_t element_size;
  };

  /// Returns how many buffers that takes.
  std::size_t share_buffers();
  void run_range(InputData inputs, std::int64_t first, std::int64_t last, std::byte* to) const;

  std::vector<Input> inputs_;
  std::vector<Step> steps_;
  /// For each operand.
  std::vector<std::size_t> buffers_;
  Tiling tiling_;
  StreamCopy stream_;
  std::int64_t output_size_;
  /// In elements.
  std::int64_t tile_;
  std::int64_t buffer_bytes_;
};

}  // namespace normfuse::cpu
