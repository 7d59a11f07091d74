#include "aclnn/executor.h"

#include <algorithm>

#include "acl/streams.h"
#include "aclnn/tensors.h"
#include "errors.h"
#include "handle_table.h"

namespace normfuse::cann {
namespace {

struct Executor {
  std::string_view function;
  Plan plan;
  Bindings bindings;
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
InlineVector<Address, kMaxTensors> addresses_of(const Bindings& bindings,
                                                ListView<std::size_t> operands) {
  InlineVector<Address, kMaxTensors> addresses;
  for (const std::size_t index : operands) {
    const Slot slot = index != Bindings::kNoSlot ? bindings.slots[index] : Slot{};
    auto* storage = static_cast<std::byte*>(slot.storage);
    addresses.push_back(storage != nullptr ? storage + slot.offset_bytes : nullptr);
  }
  return addresses;
}

void run(const Executor& executor, void* workspace, std::uint64_t workspace_size) {
  const Bindings& bindings = executor.bindings;
  for (const Slot& slot : bindings.slots) check_within_block(slot.storage, slot.range, slot.name);
  const std::size_t needed = executor.plan.workspace_size();
  if (needed > 0) check_workspace_within_block(required(workspace, "workspace"), needed);
  executor.plan.run(addresses_of<const void*>(bindings, bindings.input_slots),
                    addresses_of<void*>(bindings, bindings.output_slots),
                    {.workspace = {static_cast<std::byte*>(workspace),
                                   std::min<std::size_t>(workspace_size, needed)}});
}

// The calls on an executor have a status of their own for null.
void require_inner(const void* pointer, std::string_view name) {
  if (pointer == nullptr) refuse(ACLNN_ERR_INNER_NULLPTR, name, " is null");
}

enum class Counting { all, inputs, outputs };

Slot& find_slot(Bindings& bindings, Counting counting, std::size_t index) {
  const auto inputs =
      static_cast<std::size_t>(std::ranges::count(bindings.slots, false, &Slot::is_output));
  const std::size_t first = counting == Counting::outputs ? inputs : 0;
  const std::size_t last = counting == Counting::inputs ? inputs : bindings.slots.size();
  if (index >= last - first) {
    refuse(ACLNN_ERR_PARAM_INVALID, "index is ", index, ", but must be below ", last - first);
  }
  Slot& slot = bindings.slots[first + index];
  if (slot.tensor == nullptr) {
    refuse(ACLNN_ERR_PARAM_INVALID, "index ", index, " is ", slot.name, ", which was left out");
  }
  return slot;
}

void move_slot(Bindings& bindings, Slot& slot, void* storage) {
  slot.was_set = true;
  slot.storage = storage;
  // A tensor that was passed twice, as in place, moves as one until each of its slots is named.
  for (Slot& other : bindings.slots) {
    if (other.tensor == slot.tensor && !other.was_set) other.storage = storage;
  }
}

aclnnStatus set_address(std::string_view function, Counting counting, aclOpExecutor* executor,
                        std::size_t index, aclTensor* tensor, void* storage) {
  return aclnn_call(function, [&] {
    require_inner(executor, "executor");
    require_inner(tensor, "tensor");
    executors().visit(executor, "executor", [&](Executor& found) {
      Slot& slot = find_slot(found.bindings, counting, index);
      if (tensor != slot.tensor) {
        refuse(ACLNN_ERR_PARAM_INVALID, "index ", index, " is ", slot.name,
               ", but tensor is not the one that was passed for it");
      }
      set_storage(tensor, storage);
      move_slot(found.bindings, slot, storage);
    });
  });
}

}  // namespace

aclOpExecutor* make_executor(std::string_view function, const Plan& plan,
                             const Bindings& bindings) {
  return executors().add({function, plan, bindings});
}

aclnnStatus launch(std::string_view function, void* workspace, std::uint64_t workspace_size,
                   aclOpExecutor* executor, aclrtStream stream) noexcept {
  return aclnn_call(function, [&] {
    check_stream(stream);
    const Executor claimed = claim(executor, function);
    try {
      run(claimed, workspace, workspace_size);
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
