// Phase two of every operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "aclnn/acl_meta.h"
#include "blocks.h"
#include "normfuse/kernel.h"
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
  std::size_t element_size = 1;
};

/// The C call's tensors, inputs first.
using Slots = InlineVector<Slot, kMaxTensors>;

/// Where an operand of a step lies: so many bytes into a slot's tensor, or into the workspace.
struct Place {
  /// For an operand that is left out, for scratch space, and for a float32 1.
  enum : std::uint8_t { kNowhere = kMaxTensors, kWorkspace, kOne };

  std::size_t slot = kNowhere;
  std::int64_t offset_bytes = 0;
};

/// For what no operator does.
using PlainStep = std::function<void(InputData, OutputData)>;

struct Step {
  std::variant<Plan, PlainStep> work;
  InlineVector<Place, 8> inputs{};
  InlineVector<Place, 4> outputs{};
};

struct Steps {
  std::vector<Step> all;
  /// Of the slots, if there are several steps.
  std::vector<TensorDesc> descs;
  /// The workspace has the scratch tensors first, and then what any one plan needs.
  std::size_t scratch_size = 0;
  std::size_t plan_workspace_size = 0;

  std::size_t workspace_size() const { return scratch_size + plan_workspace_size; }
};

/// `function` is the static name of the phase two that may run it.
aclOpExecutor* make_executor(std::string_view function, Steps steps, const Slots& slots);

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
