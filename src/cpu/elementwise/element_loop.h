// The driver of elementwise operators: strides, broadcasting, tails, threads and streaming.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/batch_kernel.h"
#include "cpu/elementwise/span.h"
#include "cpu/layouts/strided_walk.h"
#include "cpu/sequential_output.h"

namespace normfuse::cpu {

/// One or two inputs, and a row-major output.
class ElementLoop final : public BatchKernel {
 public:
  ElementLoop(ListView<TensorDesc> inputs, const TensorDesc& output, const SpanChain& chain,
              const Tiling& tiling, const Target& target);

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override;
  Tiling tiling() const override { return tiling_; }

 private:
  static constexpr std::size_t kMostInputs = 2;
  using Sources = std::array<const std::byte*, kMostInputs>;

  /// How an input reaches the span function.
  enum class Feed : std::uint8_t { dense, by_run, gathered };

  void run_range(const Sources& base, std::int64_t first, std::int64_t last, std::byte* to) const;
  void apply(const Sources& from, std::byte* to, std::int64_t count) const;
  void apply_blocks(const Sources& from, std::byte* to, std::int64_t count) const;

  StridedWalk walk_;
  SpanChain chain_;
  Tiling tiling_;
  StreamCopy stream_;
  std::size_t input_count_;
  std::array<std::int64_t, kMostInputs> input_sizes_{};
  std::int64_t output_size_;
  std::array<Feed, kMostInputs> feeds_{};
  /// Elements per piece, at most.
  std::int64_t piece_;
};

}  // namespace normfuse::cpu
