// What the function per operator is made of.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "normfuse/call.h"
#include "support/allocating.h"

namespace normfuse {

inline void append_attributes(Attributes& /*all*/) {}

template <class T>
void append_attributes(Attributes& all, const char* name, const T& value, const auto&... others) {
  if constexpr (requires { value.has_value(); }) {
    if (value) all.emplace_back(name, *value);
  } else {
    all.emplace_back(name, value);
  }
  append_attributes(all, others...);
}

/// From names and values in turn. An empty `std::optional` is left out.
Attributes attributes_of(const auto&... names_and_values) {
  Attributes all;
  allocating("the options", [&] { append_attributes(all, names_and_values...); });
  return all;
}

/// The outputs, as the members of a result.
template <class Result, std::size_t kCount>
Result by_name(std::vector<Tensor> outputs) {
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return Result{std::move(outputs[kIndex])...};
  }
  (std::make_index_sequence<kCount>());
}

inline Tensor call_one(std::string_view op, ListView<ConstTensorView> inputs,
                       const Attributes& attributes = {}) {
  return std::move(call(op, inputs, attributes).front());
}

}  // namespace normfuse
