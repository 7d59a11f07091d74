#pragma once

#include <exception>
#include <mutex>
#include <string_view>

#include "ge/state.h"
#include "ge/status.h"

namespace normfuse::cann {

template <class Body>
ge::Status locked_call(std::string_view function, const Body& body) noexcept {
  return ge_call(function, [&] {
    const std::scoped_lock lock(ge::detail::graphs_mutex());
    body();
  });
}

/// For a setter that chains: keeps its first failure, for AddGraph to report.
template <class Body>
void edit(std::exception_ptr& mistake, const Body& body) noexcept {
  const std::scoped_lock lock(ge::detail::graphs_mutex());
  try {
    body();
  } catch (const std::exception&) {
    if (!mistake) mistake = std::current_exception();
  }
}

}  // namespace normfuse::cann
