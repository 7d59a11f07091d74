// Streams and events. Work is done before the call that queues it returns, so there is never any to
// wait for.
#include "acl/streams.h"

#include <chrono>
#include <optional>

#include "acl/acl_rt.h"
#include "acl/capture.h"
#include "errors.h"
#include "handle_table.h"

namespace normfuse::cann {
namespace {

using Clock = std::chrono::steady_clock;

struct Stream {};
struct Event {
  std::optional<Clock::time_point> recorded;
};

auto& streams() { return lasting_table<void, Stream>(HandleKind::stream, "a stream"); }
auto& events() { return lasting_table<void, Event>(HandleKind::event, "an event"); }

void set_event(aclrtEvent event, aclrtStream stream, std::optional<Clock::time_point> time) {
  check_stream(stream);
  forbid_in_capture(stream, "setting an event on the stream");
  events().visit(event, "event", [&](Event& found) { found.recorded = time; });
}

Clock::time_point time_of(aclrtEvent event, std::string_view name) {
  return events().visit(event, name, [&](const Event& found) {
    if (!found.recorded) refuse(ACL_ERROR_INVALID_PARAM, name, " has not been recorded");
    return *found.recorded;
  });
}

void create_stream(aclrtStream* stream) {
  required(stream, "stream");
  *stream = streams().add({});
}

}  // namespace

void check_stream(aclrtStream stream) {
  if (stream != nullptr) streams().check(stream, "stream");
}

}  // namespace normfuse::cann

using namespace normfuse::cann;

aclError aclrtCreateStream(aclrtStream* stream) {
  return runtime_call(__func__, [&] { create_stream(stream); });
}

// Both settings are hints about a queue, and hold trivially where nothing waits in one.
aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t priority, uint32_t flags) {
  return runtime_call(__func__, [&] {
    if (priority > 7) {
      refuse(ACL_ERROR_INVALID_PARAM, "priority is ", priority, ", but must be 0 to 7");
    }
    if ((flags & ~(ACL_STREAM_FAST_LAUNCH | ACL_STREAM_FAST_SYNC)) != 0) {
      refuse(ACL_ERROR_INVALID_PARAM, "flags is ", flags,
             ", but may hold only ACL_STREAM_FAST_LAUNCH and ACL_STREAM_FAST_SYNC");
    }
    create_stream(stream);
  });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return runtime_call(__func__, [&] {
    streams().remove(stream, "stream");
    drop_capture(stream);
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return runtime_call(__func__, [&] {
    check_stream(stream);
    forbid_in_capture(stream, "synchronising the stream");
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return runtime_call(__func__, [&] {
    required(event, "event");
    *event = events().add({});
  });
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  return runtime_call(__func__, [&] { events().remove(event, "event"); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call(__func__, [&] { set_event(event, stream, Clock::now()); });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  return runtime_call(__func__, [&] { set_event(event, stream, std::nullopt); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return runtime_call(__func__, [&] { events().check(event, "event"); });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return runtime_call(__func__, [&] {
    check_stream(stream);
    events().check(event, "event");
  });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return runtime_call(__func__, [&] {
    events().visit(event, "event", [&](const Event& found) {
      *required(status, "status") =
          found.recorded ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
    });
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return runtime_call(__func__, [&] {
    const Clock::time_point from = time_of(start, "start");
    const std::chrono::duration<float, std::milli> elapsed = time_of(end, "end") - from;
    *required(milliseconds, "milliseconds") = elapsed.count();
  });
}
