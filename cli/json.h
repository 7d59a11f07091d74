// What --json prints.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "normfuse/tensor.h"
#include "support/fail.h"
#include "table.h"

namespace normfuse::cli {

using Json = nlohmann::ordered_json;

/// JSON has no infinity and no NaN, so those are strings.
inline Json json_of(double number) {
  return std::isfinite(number) ? Json(number) : Json(std::isnan(number) ? "nan" : text_of(number));
}

inline Json json_of(const Dims& dims) { return std::vector(dims.begin(), dims.end()); }

inline Json json_of(const std::string& name, const TensorDesc& desc) {
  return {{"name", name},
          {"dtype", name_of(desc.dtype)},
          {"shape", json_of(desc.shape)},
          {"format", name_of(desc.format)}};
}

inline void print_json(const Json& json) {
  print_line(json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

}  // namespace normfuse::cli
