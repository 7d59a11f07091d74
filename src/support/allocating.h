#pragma once

#include <new>
#include <string_view>

#include "support/fail.h"

namespace normfuse {

/// Runs the body of a public function, so that Error stays the library's one exception.
template <class Body>
auto allocating(std::string_view op, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, op, ": out of memory");
  }
}

}  // namespace normfuse
