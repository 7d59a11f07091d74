// The C API's structs, checked and put in C++'s terms.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/normfuse_c.h"
#include "normfuse/plan.h"
#include "support/fail.h"

namespace normfuse::c {

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::missing_argument, name, " is null");
  return pointer;
}

/// For a list of tensors or attributes.
template <class T>
std::span<T> list_of(T* items, std::size_t count, std::string_view name) {
  constexpr std::size_t kMost = 64;
  if (count > kMost)
    fail(ErrorCode::invalid_argument, "got ", count, " ", name, ", which no operator has");
  return {count > 0 ? required(items, name) : nullptr, count};
}

/// The size that a struct gives itself, which must be at least `known`.
std::size_t checked_size(const void* given, std::size_t known, std::string_view name);

/// Refuses a struct from later headers, if it sets a member that this library does not know.
void check_known(const void* given, std::size_t known, std::string_view name);

/// No struct has grown yet. When one does, this must take its earlier sizes too.
template <class Struct>
Struct read(const Struct* given, std::string_view name) {
  Struct known{};
  if (given == nullptr) return known;
  if (given->struct_size != sizeof known) check_known(given, sizeof known, name);
  std::memcpy(&known, given, sizeof known);
  return known;
}

std::vector<TensorDesc> read_descs(const normfuse_tensor_desc* given, std::size_t count,
                                   std::string_view name);
Attributes read_attributes(const normfuse_attribute* given, std::size_t count);
PlanOptions read_options(const normfuse_options* given);
void write_desc(const TensorDesc& desc, normfuse_tensor_desc* to);

}  // namespace normfuse::c
