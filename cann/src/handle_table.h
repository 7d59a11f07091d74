#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "errors.h"
#include "support/fork.h"

namespace normfuse::cann {

enum class HandleKind : std::uint8_t {
  context = 1,
  stream,
  event,
  tensor,
  scalar,
  int_array,
  float_array,
  bool_array,
  tensor_list,
  executor,
  recording,
};

/// Owns the objects behind one kind of handle. A handle is not an address but a kind and a
/// generation that is never used twice, so a stale one is always told from a live one.
template <class Handle, class Object>
class HandleTable {
 public:
  /// The texts fit "is not {a_noun}" and "has been {ended}".
  HandleTable(HandleKind kind, std::string_view a_noun, std::string_view ended = "destroyed")
      : kind_(static_cast<std::uintptr_t>(kind)), a_noun_(a_noun), ended_(ended) {}

  Handle* add(Object object) {
    const std::lock_guard lock(mutex_);
    const std::uintptr_t key = ++generation_ << kGenerationShift | kind_ << kKindShift;
    objects_.emplace(key, std::move(object));
    return reinterpret_cast<Handle*>(key);  // NOLINT(performance-no-int-to-ptr): never dereferenced
  }

  /// Calls `use(object)` with the table locked. `name` is the argument's, for messages.
  template <class Use>
  auto visit(const Handle* handle, std::string_view name, const Use& use) {
    const std::lock_guard lock(mutex_);
    return use(find(handle, name)->second);
  }

  void check(const Handle* handle, std::string_view name) {
    visit(handle, name, [](const Object&) {});
  }

  Object remove(const Handle* handle, std::string_view name) {
    const std::lock_guard lock(mutex_);
    return std::move(objects_.extract(find(handle, name)).mapped());
  }

  /// Removes it if it is there.
  void discard(const Handle* handle) {
    const std::lock_guard lock(mutex_);
    objects_.erase(reinterpret_cast<std::uintptr_t>(handle));
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    objects_ = Objects();
  }

 private:
  using Objects = std::unordered_map<std::uintptr_t, Object>;

  // The low bits stay clear, as in the pointer that callers take a handle for.
  static constexpr int kKindShift = 4;
  static constexpr int kGenerationShift = 8;

  typename Objects::iterator find(const Handle* handle, std::string_view name) {
    const auto key = reinterpret_cast<std::uintptr_t>(required(handle, name));
    const auto found = objects_.find(key);
    if (found != objects_.end()) return found;
    const bool was_ours = key % (1 << kGenerationShift) == kind_ << kKindShift &&
                          (key >> kGenerationShift) - 1 < generation_;
    throw BadHandle(was_ours ? concat(name, " has been ", ended_)
                             : concat(name, " is not ", a_noun_));
  }

  const std::uintptr_t kind_;
  const std::string_view a_noun_;
  const std::string_view ended_;
  ForkSafeMutex mutex_;
  std::uintptr_t generation_ = 0;
  Objects objects_;
};

/// The process's one table for `Object`. It is never destroyed, since programs release handles in
/// their static destructors.
template <class Handle, class Object, class... Arguments>
HandleTable<Handle, Object>& lasting_table(Arguments... arguments) {
  static auto* const table = new HandleTable<Handle, Object>(arguments...);
  return *table;
}

}  // namespace normfuse::cann
