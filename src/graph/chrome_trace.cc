// A profile in the Trace Event Format.
#include <cmath>
#include <nlohmann/json.hpp>

#include "graph/printing.h"
#include "support/allocating.h"

namespace normfuse {
namespace {

using Json = nlohmann::ordered_json;

void add_track(Json& events, const Schedule& schedule, int track, std::string_view title) {
  events.push_back({{"name", "thread_name"},
                    {"ph", "M"},
                    {"pid", 1},
                    {"tid", track},
                    {"args", {{"name", concat(title, ": ", graph::summary_of(schedule))}}}});
  // Whole nanoseconds, or rounding in the viewer could make neighbours overlap.
  double start = 0;
  for (const ScheduledNode& node : schedule.nodes) {
    if (node.op == "Input" || node.op == "Constant") continue;
    const double duration = std::round(node.seconds * 1e9);
    Json arguments{{"op", node.op}, {"absorbed", node.absorbed}};
    for (const auto& [name, desc] : node.outputs) {
      if (desc.dtype != DType::none) arguments["outputs"][name] = graph::text_of_desc(desc);
    }
    events.push_back({{"name", node.name},
                      {"cat", node.op},
                      {"ph", "X"},
                      {"ts", start / 1000},
                      {"dur", duration / 1000},
                      {"pid", 1},
                      {"tid", track},
                      {"args", std::move(arguments)}});
    start += duration;
  }
}

}  // namespace

std::string to_chrome_trace(const Profile& profile) {
  return allocating("to_chrome_trace", [&] {
    Json events = Json::array();
    add_track(events, profile.before, 2, "As written");
    add_track(events, profile.after, 3, "Optimised");
    const Json trace{{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}};
    return trace.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  });
}

}  // namespace normfuse
