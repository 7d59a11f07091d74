// Stream capture.
#pragma once

#include <functional>
#include <string_view>

#include "acl/acl_base.h"

namespace normfuse::cann {

bool is_capturing(aclrtStream stream);

/// Keeps the work for each replay.
void record(aclrtStream stream, std::function<void()> work);

/// Does the work now, or records it. It must own all that it needs.
template <class Work>
void enqueue(aclrtStream stream, const Work& work) {
  is_capturing(stream) ? record(stream, work) : work();
}

// Each of these throws if it applies, and then fails the capture too.

/// For a call that makes no sense on a stream that is being captured.
void forbid_in_capture(aclrtStream stream, std::string_view what);
/// For a call that a capture's mode forbids to some threads.
void forbid_as_unsafe(std::string_view what);

/// For a stream that is gone.
void drop_capture(aclrtStream stream);

}  // namespace normfuse::cann
