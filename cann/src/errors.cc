#include "errors.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "aclnn/acl_meta.h"

namespace normfuse::cann {
namespace {

// Fixed arrays: recording must work with no memory left, and in destructors that run at exit. The
// oldest text falls off the end.
using Text = std::array<char, 4096>;
thread_local Text recent_messages{};
thread_local Text returned_messages{};

void keep_message(std::string_view function, const char* message) {
  const Text older = recent_messages;
  const int length =
      std::snprintf(recent_messages.data(), recent_messages.size(), "%.*s: %s\n%s",
                    static_cast<int>(function.size()), function.data(), message, older.data());
  if (length < static_cast<int>(recent_messages.size())) return;
  char* last_line = std::strrchr(recent_messages.data(), '\n');
  if (last_line != nullptr) last_line[1] = '\0';
}

int runtime_status(ErrorCode code) {
  return code == ErrorCode::out_of_memory ? ACL_ERROR_RT_MEMORY_ALLOCATION
                                          : ACL_ERROR_INVALID_PARAM;
}

int aclnn_status(ErrorCode code) {
  switch (code) {
    case ErrorCode::missing_argument:
      return ACLNN_ERR_PARAM_NULLPTR;
    case ErrorCode::invalid_shape:
    case ErrorCode::invalid_layout:
    case ErrorCode::invalid_format:
    case ErrorCode::invalid_attribute:
    case ErrorCode::overlap:
      return ACLNN_ERR_INNER_TILING_ERROR;
    case ErrorCode::out_of_memory:
      return ACLNN_ERR_INNER;
    default:
      return ACLNN_ERR_PARAM_INVALID;
  }
}

}  // namespace

const Statuses kRuntimeStatuses{runtime_status, ACL_ERROR_RT_INVALID_HANDLE,
                                ACL_ERROR_INTERNAL_ERROR};
const Statuses kAclnnStatuses{aclnn_status, ACLNN_ERR_PARAM_INVALID, ACLNN_ERR_INNER};

int report_exception(const Statuses& statuses, std::string_view function) noexcept {
  const auto reported = [&](const char* message, int status) {
    keep_message(function, message);
    return status;
  };
  try {
    throw;
  } catch (const Failure& failure) {
    return reported(failure.what(), failure.status);
  } catch (const Error& error) {
    return reported(error.what(), statuses.of_error(error.code()));
  } catch (const BadHandle& error) {
    return reported(error.what(), statuses.bad_handle);
  } catch (const std::bad_alloc&) {
    return reported("out of memory", statuses.of_error(ErrorCode::out_of_memory));
  } catch (const std::exception& error) {
    return reported(error.what(), statuses.internal);
  }
}

}  // namespace normfuse::cann

const char* aclGetRecentErrMsg() {
  using normfuse::cann::recent_messages;
  using normfuse::cann::returned_messages;
  if (recent_messages[0] == '\0') return nullptr;
  returned_messages = recent_messages;
  recent_messages[0] = '\0';
  return returned_messages.data();
}
