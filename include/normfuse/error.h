#pragma once

#include <stdexcept>
#include <string>

#include "normfuse/export.h"

namespace normfuse {

/// Later releases may add codes.
enum class ErrorCode {
  invalid_argument,     ///< Anything without a code of its own.
  missing_argument,     ///< A required tensor is absent, or its data is null.
  invalid_dtype,        ///< A dtype that the operator does not take there.
  invalid_shape,        ///< A rank, a length or a size.
  invalid_layout,       ///< Strides or alignment.
  invalid_format,       ///< A format that the operator does not list.
  invalid_attribute,    ///< An attribute's name, kind or value.
  overlap,              ///< An output shares memory with something that it must not.
  invalid_workspace,    ///< Too small, or misaligned.
  unknown_operator,     ///< No operator has that name.
  unsupported,          ///< A valid request that this build or device cannot serve.
  out_of_memory,        ///< An allocation failed; the library stays usable.
  invalid_environment,  ///< A NORMFUSE_* variable has a bad value.
  invalid_prototype,    ///< An operator's declaration is faulty.
  invalid_graph,        ///< A cycle, an unconnected input, or a node's name.
  device_failure,       ///< A CUDA call failed, perhaps for a fault in earlier work.
};

/// The library's one exception. It is thrown before any output is written.
class NORMFUSE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace normfuse
