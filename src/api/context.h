#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "normfuse/plan.h"
#include "support/fail.h"

namespace normfuse {

inline void check_context(const Context& context, DeviceKind device, std::size_t workspace_size,
                          std::string_view op) {
  if (device == DeviceKind::cpu && context.stream != nullptr) {
    fail(ErrorCode::invalid_argument, op, ": the context has a stream, but the CPU takes none");
  }
  if (device != DeviceKind::cpu && context.pool != nullptr) {
    fail(ErrorCode::invalid_argument, op, ": the context has a pool, but a GPU takes none");
  }
  if (workspace_size == 0) return;
  const auto address = reinterpret_cast<std::uintptr_t>(context.workspace.data());
  const std::size_t given = address == 0 ? 0 : context.workspace.size();
  if (given < workspace_size) {
    fail(ErrorCode::invalid_workspace, op, ": the workspace has ", given, " bytes, but needs ",
         workspace_size);
  }
  if (address % alignof(double) != 0) {
    fail(ErrorCode::invalid_workspace, op, ": the workspace has an address of ", address % 8,
         " modulo 8, but must be aligned to 8 bytes");
  }
}

}  // namespace normfuse
