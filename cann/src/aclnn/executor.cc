#include "aclnn/executor.h"

#include <algorithm>
#include <memory>

#include "acl/capture.h"
#include "acl/streams.h"
#include "aclnn/overlap.h"
#include "aclnn/tensors.h"
#include "errors.h"
#include "handle_table.h"

namespace normfuse::cann {
namespace {

struct Executor {
  std::string_view function;
  std::shared_ptr<const Steps> steps;
  Slots slots;
  bool is_repeatable = false;
  /// So that two threads cannot both launch one that is single-use.
  bool is_claimed = false;
};

auto& executors() {
  return lasting_table<aclOpExecutor, Executor>(
      HandleKind::executor, "an aclOpExecutor",
      "spent by a launch (it was not repeatable), destroyed, or freed by aclFinalize");
}

// A copy, so that the launch has the addresses of this moment, whatever other threads do next.
Executor claim(const aclOpExecutor* handle, std::string_view function) {
  return executors().visit(handle, "executor", [&](Executor& found) {
    if (found.function != function) {
      refuse(ACLNN_ERR_PARAM_INVALID, "executor was made for ", found.function);
    }
    if (found.is_claimed) {
      refuse(ACLNN_ERR_PARAM_INVALID, "executor is being spent by another launch");
    }
    found.is_claimed = !found.is_repeatable;
    return found;
  });
}

template <class Address>
InlineVector<Address, kMaxTensors> addresses_of(const Slots& slots, ListView<Place> places,
                                                std::byte* workspace) {
  static float one = 1;
  InlineVector<Address, kMaxTensors> addresses;
  for (const auto [slot, offset_bytes] : places) {
    void* start = slot == Place::kWorkspace ? workspace
                  : slot == Place::kOne     ? static_cast<void*>(&one)
                                            : nullptr;
    if (slot < Place::kNowhere && slots[slot].storage != nullptr)
      start = static_cast<std::byte*>(slots[slot].storage) + slots[slot].offset_bytes;
    addresses.push_back(start != nullptr ? static_cast<std::byte*>(start) + offset_bytes : nullptr);
  }
  return addresses;
}

// A plan checks its own addresses, but that is too late after another step, or in a replay.
void check_addresses(const Slots& slots) {
  for (const Slot& slot : slots) {
    if (slot.range.first == slot.range.last) continue;
    if (reinterpret_cast<std::uintptr_t>(required(slot.storage, slot.name)) % slot.element_size !=
        0)
      fail(ErrorCode::invalid_layout, slot.name, " must be aligned to its elements");
  }
}

// Only what the last step alone writes may be exactly an input, since the others read them too.
// Tensors that are updated in place may lie in each other's gaps, as q and k do in one buffer.
void check_overlaps(const Slots& slots, const Steps& steps) {
  const auto span_of = [](const Slot& slot) {
    const auto start = reinterpret_cast<std::intptr_t>(slot.storage);
    return std::pair(start + slot.range.first, start + slot.range.last);
  };
  const auto interleave = [&](const Slot& a, const Slot& b) {
    const std::int64_t distance = reinterpret_cast<std::intptr_t>(b.storage) + b.offset_bytes -
                                  reinterpret_cast<std::intptr_t>(a.storage) - a.offset_bytes;
    return !share_a_byte(steps.descs[&a - slots.begin()], steps.descs[&b - slots.begin()],
                         distance);
  };
  for (const Step& step : steps.all) {
    for (const Place& output : step.outputs) {
      if (output.slot >= Place::kNowhere) continue;
      const Slot& written = slots[output.slot];
      for (const Slot& other : slots) {
        const auto own = span_of(written);
        const auto its = span_of(other);
        if (&other == &written ||
            std::max(own.first, its.first) >= std::min(own.second, its.second) ||
            (!written.is_output && interleave(written, other)))
          continue;
        if (own != its || other.is_output || &step != &steps.all.back())
          fail(ErrorCode::overlap, written.name, " overlaps ", other.name,
               ", but must lie apart from it");
      }
    }
  }
}

void check_launch(const Executor& executor, const void* workspace, std::uint64_t workspace_size,
                  bool is_recorded) {
  for (const Slot& slot : executor.slots) check_within_block(slot.storage, slot.range, slot.name);
  if (const std::size_t needed = executor.steps->workspace_size(); needed > 0) {
    check_workspace_within_block(required(workspace, "workspace"), needed);
    if (workspace_size < needed ||
        reinterpret_cast<std::uintptr_t>(workspace) % sizeof(double) != 0) {
      fail(ErrorCode::invalid_workspace, "the workspace has ", workspace_size,
           " bytes, but must have ", needed, ", 8-byte aligned");
    }
  }
  const bool has_several = executor.steps->all.size() > 1;
  if (has_several || is_recorded) check_addresses(executor.slots);
  if (has_several) check_overlaps(executor.slots, *executor.steps);
}

void run(const Executor& executor, std::byte* workspace) {
  const Steps& steps = *executor.steps;
  for (const Step& step : steps.all) {
    const auto inputs = addresses_of<const void*>(executor.slots, step.inputs, workspace);
    const auto outputs = addresses_of<void*>(executor.slots, step.outputs, workspace);
    if (const Plan* plan = std::get_if<Plan>(&step.work)) {
      plan->run(inputs, outputs,
                {.workspace = {workspace + steps.scratch_size, plan->workspace_size()}});
    } else {
      std::get<PlainStep>(step.work)(inputs, outputs);
    }
  }
}

// The calls on an executor have a status of their own for null.
void require_inner(const void* pointer, std::string_view name) {
  if (pointer == nullptr) refuse(ACLNN_ERR_INNER_NULLPTR, name, " is null");
}

enum class Counting { all, inputs, outputs };

Slot& find_slot(Slots& slots, Counting counting, std::size_t index) {
  const auto inputs = static_cast<std::size_t>(std::ranges::count(slots, false, &Slot::is_output));
  const std::size_t first = counting == Counting::outputs ? inputs : 0;
  const std::size_t last = counting == Counting::inputs ? inputs : slots.size();
  if (index >= last - first) {
    refuse(ACLNN_ERR_PARAM_INVALID, "index is ", index, ", but must be below ", last - first);
  }
  Slot& slot = slots[first + index];
  if (slot.tensor == nullptr) {
    refuse(ACLNN_ERR_PARAM_INVALID, "index ", index, " is ", slot.name, ", which was left out");
  }
  return slot;
}

void move_slot(Slots& slots, Slot& slot, void* storage) {
  slot.was_set = true;
  slot.storage = storage;
  // A tensor that was passed twice, as in place, moves as one until each of its slots is named.
  for (Slot& other : slots) {
    if (other.tensor == slot.tensor && !other.was_set) other.storage = storage;
  }
}

aclnnStatus set_address(std::string_view function, Counting counting, aclOpExecutor* executor,
                        std::size_t index, aclTensor* tensor, void* storage) {
  return aclnn_call(function, [&] {
    require_inner(executor, "executor");
    require_inner(tensor, "tensor");
    executors().visit(executor, "executor", [&](Executor& found) {
      Slot& slot = find_slot(found.slots, counting, index);
      if (tensor != slot.tensor) {
        refuse(ACLNN_ERR_PARAM_INVALID, "index ", index, " is ", slot.name,
               ", but tensor is not the one that was passed for it");
      }
      set_storage(tensor, storage);
      move_slot(found.slots, slot, storage);
    });
  });
}

}  // namespace

aclOpExecutor* make_executor(std::string_view function, Steps steps, const Slots& slots) {
  return executors().add({function, std::make_shared<const Steps>(std::move(steps)), slots});
}

aclnnStatus launch(std::string_view function, void* workspace, std::uint64_t workspace_size,
                   aclOpExecutor* executor, aclrtStream stream) noexcept {
  return aclnn_call(function, [&] {
    check_stream(stream);
    const Executor claimed = claim(executor, function);
    try {
      const bool is_recorded = is_capturing(stream);
      check_launch(claimed, workspace, workspace_size, is_recorded);
      auto* room = static_cast<std::byte*>(workspace);
      is_recorded ? record(stream, [claimed, room] { run(claimed, room); }) : run(claimed, room);
    } catch (const std::exception&) {
      // Nothing ran, so the caller may put things right and launch again.
      executors().visit(executor, "executor", [](Executor& found) { found.is_claimed = false; });
      throw;
    }
    if (!claimed.is_repeatable) executors().discard(executor);
  });
}

void free_all_executors() { executors().clear(); }

}  // namespace normfuse::cann

using namespace normfuse::cann;

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor) {
  return aclnn_call(__func__, [&] {
    require_inner(executor, "executor");
    executors().visit(executor, "executor", [](Executor& found) { found.is_repeatable = true; });
  });
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return aclnn_call(__func__, [&] {
    require_inner(executor, "executor");
    executors().remove(executor, "executor");
  });
}

#define NORMFUSE_DEFINE_SETTER(function, counting)                                             \
  aclnnStatus function(aclOpExecutor* executor, size_t index, aclTensor* tensor, void* addr) { \
    return set_address(__func__, counting, executor, index, tensor, addr);                     \
  }

NORMFUSE_DEFINE_SETTER(aclSetTensorAddr, Counting::all)
NORMFUSE_DEFINE_SETTER(aclSetInputTensorAddr, Counting::inputs)
NORMFUSE_DEFINE_SETTER(aclSetOutputTensorAddr, Counting::outputs)
NORMFUSE_DEFINE_SETTER(AclSetTensorAddr, Counting::all)
NORMFUSE_DEFINE_SETTER(AclSetInputTensorAddr, Counting::inputs)
NORMFUSE_DEFINE_SETTER(AclSetOutputTensorAddr, Counting::outputs)
