#pragma once

#include <string_view>

#include "atb/types.h"
#include "errors.h"

namespace normfuse::cann {

inline int atb_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::missing_argument:
    case ErrorCode::overlap:
      return atb::ERROR_INVALID_TENSOR_ADDR;
    case ErrorCode::invalid_dtype:
      return atb::ERROR_INVALID_TENSOR_DTYPE;
    case ErrorCode::invalid_shape:
      return atb::ERROR_INVALID_TENSOR_DIM;
    case ErrorCode::invalid_layout:
      return atb::ERROR_INVALID_TENSOR_SIZE;
    case ErrorCode::invalid_format:
      return atb::ERROR_INVALID_TENSOR_FORMAT;
    case ErrorCode::invalid_workspace:
      return atb::ERROR_INVALID_WORKSPACE_SIZE;
    case ErrorCode::out_of_memory:
      return atb::ERROR_OUT_OF_HOST_MEMORY;
    default:
      return atb::ERROR_INVALID_PARAM;
  }
}

// Streams are the only handles that ATB takes.
inline constexpr Statuses kAtbStatuses{atb_status, atb::ERROR_INVALID_STREAM,
                                       atb::ERROR_INTERNAL_ERROR};

template <class Body>
atb::Status atb_call(std::string_view function, const Body& body) noexcept {
  return guarded(kAtbStatuses, function, body);
}

}  // namespace normfuse::cann
