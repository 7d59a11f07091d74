// The C boundary: an exception becomes a status, and a message for aclGetRecentErrMsg.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "normfuse/error.h"
#include "support/fail.h"

namespace normfuse::cann {

/// A failure whose status is known where it is found.
class Failure : public std::runtime_error {
 public:
  Failure(int code, const std::string& message) : std::runtime_error(message), status(code) {}

  int status;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(int status, const Parts&... parts) {
  throw Failure(status, concat(parts...));
}

/// A handle that has been destroyed, or never was one.
class BadHandle : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One interface's statuses, for the failures that do not bring their own.
struct Statuses {
  int (*of_error)(ErrorCode code);
  int bad_handle;
  int internal;
};

extern const Statuses kRuntimeStatuses;
extern const Statuses kAclnnStatuses;

/// Records the exception being handled, and gives its status.
int report_exception(const Statuses& statuses, std::string_view function) noexcept;

/// Runs the body of the entry point `function`. Success is 0 in every interface.
template <class Body>
int guarded(const Statuses& statuses, std::string_view function, const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception&) {
    return report_exception(statuses, function);
  }
}

template <class Body>
int runtime_call(std::string_view function, const Body& body) noexcept {
  return guarded(kRuntimeStatuses, function, body);
}

template <class Body>
int aclnn_call(std::string_view function, const Body& body) noexcept {
  return guarded(kAclnnStatuses, function, body);
}

/// For the aclCreate functions, which return null on failure.
template <class Make>
auto aclnn_create(std::string_view function, const Make& make) noexcept {
  decltype(make()) made = nullptr;
  aclnn_call(function, [&] { made = make(); });
  return made;
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorCode::missing_argument, name, " is null");
  return pointer;
}

}  // namespace normfuse::cann
