// Phase two of every operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "aclnn/acl_meta.h"
#include "blocks.h"
#include "normfuse/plan.h"
#include "support/inline_vector.h"

namespace normfuse::cann {

inline constexpr std::size_t kMaxTensors = 12;

/// One tensor parameter of the C call.
struct Slot {
  std::string_view name;
  /// Null for an optional tensor that was left out. It may have been destroyed since.
  const aclTensor* tensor = nullptr;
  bool is_output = false;
  /// Whether an address setter has named this slot itself.
  bool was_set = false;
  void* storage = nullptr;
  std::int64_t offset_bytes = 0;
  /// From `storage`.
  ByteRange range{};
};

/// The C call's tensors, inputs first, and which of them each operand of the plan is.
struct Bindings {
  /// For an operand that the C call lacks.
  static constexpr std::size_t kNoSlot = kMaxTensors;

  InlineVector<Slot, kMaxTensors> slots;
  InlineVector<std::size_t, kMaxTensors> input_slots;
  InlineVector<std::size_t, kMaxTensors> output_slots;
};

/// `function` is the static name of the phase two that may run it.
aclOpExecutor* make_executor(std::string_view function, const Plan& plan, const Bindings& bindings);

aclnnStatus launch(std::string_view function, void* workspace, std::uint64_t workspace_size,
                   aclOpExecutor* executor, aclrtStream stream) noexcept;

void free_all_executors();

}  // namespace normfuse::cann

/// Defines an operator's phase two, which is the same for all.
#define NORMFUSE_DEFINE_LAUNCH(function)                                                 \
  aclnnStatus function(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                       aclrtStream stream) {                                             \
    return normfuse::cann::launch(__func__, workspace, workspaceSize, executor, stream); \
  }
