#include "acl/capture.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "acl/acl_mdl.h"
#include "acl/streams.h"
#include "errors.h"
#include "handle_table.h"

namespace normfuse::cann {
namespace {

using WorkList = std::vector<std::function<void()>>;

struct Recording {
  /// Null until its capture ends. It is shared, so that it may be destroyed during a replay.
  std::shared_ptr<const WorkList> work;
};

struct Capture {
  aclmdlRI handle;
  aclmdlRICaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  WorkList work{};
  /// What has failed it, if anything has.
  std::string failure{};
};

struct Captures {
  ForkSafeMutex mutex;
  std::map<aclrtStream, Capture> by_stream;
  /// Saves the lock in a program that captures nothing.
  std::atomic<bool> has_any = false;
};

// Never destroyed, since programs launch work in their static destructors.
Captures& captures() {
  static auto* const all = new Captures;
  return *all;
}

auto& recordings() { return lasting_table<void, Recording>(HandleKind::recording, "an aclmdlRI"); }

thread_local aclmdlRICaptureMode thread_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

// With the lock held.
Capture* find_capture(aclrtStream stream) {
  const auto found = captures().by_stream.find(stream);
  return found != captures().by_stream.end() ? &found->second : nullptr;
}

// Likewise.
Capture take_capture(aclrtStream stream) {
  Capture capture = std::move(captures().by_stream.extract(stream).mapped());
  captures().has_any = !captures().by_stream.empty();
  return capture;
}

void check_mode(int mode) {
  if (mode < ACL_MODEL_RI_CAPTURE_MODE_GLOBAL || mode > ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
    refuse(ACL_ERROR_INVALID_PARAM, "mode is ", mode,
           ", but must be an aclmdlRICaptureMode, 0 to 2");
}

template <class Applies>
void fail_captures(std::string_view what, const Applies& applies) {
  if (!captures().has_any) return;
  const std::lock_guard lock(captures().mutex);
  bool has_failed = false;
  for (auto& [stream, capture] : captures().by_stream) {
    if (!applies(stream, capture)) continue;
    has_failed = true;
    if (capture.failure.empty()) capture.failure = what;
  }
  if (has_failed)
    refuse(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, what,
           " is not allowed during a capture, which has now failed");
}

void begin_capture(aclrtStream stream, int mode) {
  check_stream(required(stream, "stream"));
  check_mode(mode);
  const std::lock_guard lock(captures().mutex);
  if (find_capture(stream) != nullptr)
    refuse(ACL_ERROR_INVALID_PARAM, "stream is being captured already");
  captures().by_stream.emplace(stream, Capture{recordings().add({}), aclmdlRICaptureMode(mode)});
  captures().has_any = true;
}

aclmdlRI end_capture(aclrtStream stream) {
  check_stream(stream);
  const std::lock_guard lock(captures().mutex);
  const Capture* found = find_capture(stream);
  if (found == nullptr) refuse(ACL_ERROR_INVALID_PARAM, "stream is not being captured");
  if (found->mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED &&
      found->thread != std::this_thread::get_id())
    refuse(ACL_ERROR_INVALID_PARAM,
           "another thread began the capture, and its mode is not RELAXED");
  Capture capture = take_capture(stream);
  if (!capture.failure.empty()) {
    recordings().discard(capture.handle);
    refuse(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the capture has failed, because of ",
           capture.failure);
  }
  const auto work = std::make_shared<const WorkList>(std::move(capture.work));
  recordings().visit(capture.handle, "modelRI",
                     [&](Recording& recording) { recording.work = work; });
  return capture.handle;
}

std::shared_ptr<const WorkList> work_of(aclmdlRI handle) {
  auto work =
      recordings().visit(handle, "modelRI", [](const Recording& found) { return found.work; });
  if (!work) refuse(ACL_ERROR_INVALID_PARAM, "modelRI is still being captured");
  return work;
}

}  // namespace

bool is_capturing(aclrtStream stream) {
  if (!captures().has_any) return false;
  const std::lock_guard lock(captures().mutex);
  return find_capture(stream) != nullptr;
}

void record(aclrtStream stream, std::function<void()> work) {
  const std::lock_guard lock(captures().mutex);
  Capture* capture = find_capture(stream);
  if (capture == nullptr || !capture->failure.empty())
    refuse(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "the stream's capture has failed or has just ended");
  capture->work.push_back(std::move(work));
}

void forbid_in_capture(aclrtStream stream, std::string_view what) {
  fail_captures(what, [&](aclrtStream captured, const Capture&) { return captured == stream; });
}

void forbid_as_unsafe(std::string_view what) {
  if (thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return;
  fail_captures(what, [](aclrtStream, const Capture& capture) {
    if (capture.thread == std::this_thread::get_id())
      return capture.mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
    return capture.mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL && thread_mode == capture.mode;
  });
}

void drop_capture(aclrtStream stream) {
  const std::lock_guard lock(captures().mutex);
  if (find_capture(stream) != nullptr) recordings().discard(take_capture(stream).handle);
}

}  // namespace normfuse::cann

using namespace normfuse::cann;

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  return runtime_call(__func__, [&, value = int{mode}] { begin_capture(stream, value); });
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* modelRI) {
  return runtime_call(__func__, [&] {
    required(modelRI, "modelRI");
    *modelRI = end_capture(stream);
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* modelRI) {
  return runtime_call(__func__, [&] {
    check_stream(stream);
    const std::lock_guard lock(captures().mutex);
    const Capture* capture = find_capture(stream);
    *required(status, "status") = capture == nullptr ? ACL_MODEL_RI_CAPTURE_STATUS_NONE
                                  : capture->failure.empty()
                                      ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE
                                      : ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED;
    if (modelRI != nullptr) *modelRI = capture != nullptr ? capture->handle : nullptr;
  });
}

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return runtime_call(__func__, [&] {
    check_mode(*required(mode, "mode"));
    std::swap(*mode, thread_mode);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return runtime_call(__func__, [&] {
    check_stream(stream);
    enqueue(stream, [work = work_of(modelRI)] {
      for (const auto& each : *work) each();
    });
  });
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  return runtime_call(__func__, [&] {
    work_of(modelRI);
    recordings().remove(modelRI, "modelRI");
  });
}
