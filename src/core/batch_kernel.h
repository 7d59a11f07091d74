#pragma once

#include <cstdint>

#include "normfuse/kernel.h"

namespace normfuse {

/// How much a run takes of the batch that its kernel was planned for. The batch is the first axis,
/// so that is the start of each tensor that has one.
struct BatchPart {
  bool is_whole() const { return given == planned; }
  /// For a count that is in proportion to the batch.
  std::int64_t of(std::int64_t count) const { return is_whole() ? count : count / planned * given; }

  std::int64_t given = 1;
  std::int64_t planned = 1;
};

/// A kernel that can serve `Plan::run_batch`.
class BatchKernel : public Kernel {
 public:
  void run(InputData inputs, OutputData outputs, const Context& context) const final {
    run_part({}, inputs, outputs, context);
  }

  /// The part is never empty. It gives the bits of a kernel that was planned for it.
  virtual void run_part(BatchPart part, InputData inputs, OutputData outputs,
                        const Context& context) const = 0;
  virtual bool runs_parts() const { return true; }
};

/// Null if it cannot run a part.
inline const BatchKernel* as_batch_kernel(const Kernel& kernel) {
  const auto* found = dynamic_cast<const BatchKernel*>(&kernel);
  return found != nullptr && found->runs_parts() ? found : nullptr;
}

}  // namespace normfuse
