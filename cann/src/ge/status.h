#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "errors.h"
#include "ge/ge_api_types.h"

namespace normfuse::cann {

inline constexpr int kGeFailed = static_cast<int>(ge::FAILED);
inline constexpr Statuses kGeStatuses{[](ErrorCode) { return kGeFailed; }, kGeFailed, kGeFailed};

template <class Body>
ge::Status ge_call(std::string_view function, const Body& body) noexcept {
  return static_cast<ge::Status>(guarded(kGeStatuses, function, [&] {
    try {
      body();
    } catch (const std::exception&) {
      throw;
    } catch (...) {
      throw std::runtime_error("an operator threw something that is not a std::exception");
    }
  }));
}

inline std::string node_text(std::string_view name) { return concat("node \"", name, "\""); }

}  // namespace normfuse::cann
