// What the declarations of unrelated operators share.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "normfuse/prototype.h"
#include "support/dtypes.h"

namespace normfuse {

inline std::vector<DType> float_types() {
  return {DType::float32, DType::float16, DType::bfloat16};
}

/// Allows dtypes among which are the fp8 types, which one product alone has.
inline Port with_float8(Port port, std::vector<DType> dtypes) {
  port.dtypes(dtypes);
  std::erase_if(dtypes, is_float8);
  return port.dtypes_on(
      {Product::ascend910b, Product::ascend910_93, Product::kirinx90, Product::kirin9030}, dtypes);
}

/// Those whose axes are not blocked.
inline std::vector<Format> plain_formats() { return {Format::nd, Format::nchw, Format::nhwc}; }

inline std::vector<Format> all_formats() {
  return {Format::nd, Format::nchw, Format::nhwc, Format::nc1hwc0};
}

/// A string attribute whose choices are the names of enumerators.
template <class Enum>
AttributeSpec choice_attribute(std::string name, std::string description,
                               const std::vector<Enum>& choices) {
  std::vector<AttributeValue> names;
  names.reserve(choices.size());
  for (const Enum choice : choices) names.emplace_back(choice);
  return AttributeSpec(std::move(name), AttributeKind::string, std::move(description))
      .choices(names);
}

/// The enumerator that such an attribute names.
template <class Enum>
Enum chosen(const Signature& call, std::string_view attribute) {
  const auto name = call.attribute<std::string_view>(attribute);
  int value = 0;
  while (name_of(static_cast<Enum>(value)) != name) ++value;
  return static_cast<Enum>(value);
}

}  // namespace normfuse
