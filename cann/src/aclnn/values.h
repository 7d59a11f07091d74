// Scalars and arrays, and what all aclnn objects have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "aclnn/acl_meta.h"
#include "errors.h"

namespace normfuse::cann {

/// A scalar of any real type.
double read_number(const aclScalar* scalar, std::string_view name);
std::vector<std::int64_t> read_array(const aclIntArray* array, std::string_view name);
std::vector<bool> read_array(const aclBoolArray* array, std::string_view name);

template <class T>
std::vector<T> copy_array(const T* values, std::uint64_t count, std::string_view name) {
  if (count == 0) return {};
  std::vector<T> copy(count);
  std::copy_n(required(values, name), count, copy.begin());
  return copy;
}

template <class Table, class Handle>
aclnnStatus destroy(std::string_view function, Table& table, const Handle* handle,
                    std::string_view name) {
  return aclnn_call(function, [&] {
    if (handle != nullptr) table.remove(handle, name);
  });
}

template <class Table, class Handle>
aclnnStatus get_size(std::string_view function, Table& table, const Handle* handle,
                     std::uint64_t* size) {
  return aclnn_call(function, [&] {
    required(size, "size");
    *size = table.visit(handle, "the array", [](const auto& found) { return found.size(); });
  });
}

}  // namespace normfuse::cann
