#include "torch_storages.h"

#include <algorithm>
#include <list>
#include <utility>

#include "support/environment.h"
#include "support/limits.h"

namespace normfuse::python::torch {
namespace {

struct Kept {
  // Its last user may have resized it, or shared it with NumPy or another process.
  bool is_free() const {
    const nb::object count_users = nb::module_::import_("torch._C").attr("_storage_Use_Count");
    const bool is_unused = nb::cast<int>(count_users(storage.attr("_cdata"))) == 1 &&
                           nb::cast<std::size_t>(storage.attr("nbytes")()) == bytes &&
                           nb::cast<bool>(storage.attr("resizable")()) &&
                           !nb::cast<bool>(storage.attr("is_shared")());
    return is_unused && Py_REFCNT(storage.ptr()) == 1;
  }

  nb::object storage;
  std::size_t bytes;
};

// Oldest first. Never destroyed, since Python may be gone by then. Any call into Python may let
// another thread in, so each function takes the list for itself meanwhile.
std::list<Kept>& kept() {
  static auto* const all = new std::list<Kept>;
  return *all;
}

}  // namespace

nb::object find_free_storage(std::size_t bytes) {
  std::list<Kept> taken = std::exchange(kept(), {});
  const auto found = std::ranges::find_if(
      taken, [&](const Kept& each) { return each.bytes == bytes && each.is_free(); });
  nb::object storage = nb::none();
  if (found != taken.end()) {
    storage = std::move(found->storage);
    taken.erase(found);
  }
  kept().splice(kept().begin(), taken);
  return storage;
}

void keep_storage(nb::object storage, std::size_t bytes) {
  if (bytes > most_kept_bytes()) return;
  kept().push_back({std::move(storage), bytes});
  std::size_t total = 0;
  for (const Kept& each : kept()) total += each.bytes;
  std::list<Kept> dropped;
  while (total > most_kept_bytes() || kept().size() > kMostKeptBlocks) {
    total -= kept().front().bytes;
    dropped.splice(dropped.end(), kept(), kept().begin());
  }
}

std::size_t release_storages() {
  std::size_t bytes = 0;
  for (const Kept& each : std::exchange(kept(), {})) bytes += each.is_free() ? each.bytes : 0;
  return bytes;
}

}  // namespace normfuse::python::torch
