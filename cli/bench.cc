// normfuse bench.
#include <unistd.h>

#include <cstdio>

#include "call.h"
#include "json.h"
#include "measure/race.h"
#include "measure/traffic.h"

namespace normfuse::cli {
namespace {

constexpr int kRounds = 15;

// One line on a terminal, which is gone again at the end.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  ~Progress() { show(""); }

  void show(const std::string& text) const {
    if (is_terminal_) std::fprintf(stderr, "\r\033[K%s", text.c_str());
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) == 1;
};

struct Timing {
  TensorDesc lead;
  Tiling tiling;
  int threads;
  double seconds;
  double bytes;
  /// Empty where no loop moves such traffic.
  std::optional<double> share_of_limit;

  double gigabytes_per_second() const { return bytes / seconds / 1e9; }
};

Timing time_case(const Request& request, const Case& of,
                 const std::function<void(int round)>& on_round) {
  Call call(request, of, Call::Purpose::running);
  // A file's pages are neither aligned nor huge. A view stays as it is, since its strides matter.
  std::vector<ConstTensorView> movable;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    Operand& input = call.inputs[i];
    const TensorDesc desc = input.view.desc;
    if (!input.is_given()) continue;
    if (desc.strides.empty()) {
      call.buffers[i] = Operand(call.buffers[i].copy());
      input = {{call.buffers[i].view.data, desc}, call.buffers[i].owner};
    }
    movable.push_back(input.view);
  }
  std::vector<Tensor> outputs = call.make_outputs();
  const Tiling& tiling = call.plan().tiling();
  const measure::Limit limit = measure::limit_of(movable, {outputs.begin(), outputs.end()},
                                                 tiling.rows, tiling.cols, get_num_threads());
  measure::Race race(call.runner(outputs), limit.loops);
  for (int round = 0; round < kRounds; ++round) {
    on_round(round);
    race.run_round();
  }
  return {call.inputs[0].view.desc,
          tiling,
          get_num_threads(),
          race.subject_seconds(),
          limit.bytes,
          limit.loops.empty() ? std::nullopt : std::optional(race.ratio())};
}

void print_as_json(const Request& request, const std::vector<Timing>& timings) {
  Json json{{"op", request.op}, {"target", targets().front()}};
  for (const Timing& timing : timings) {
    json["cases"].push_back(
        {{"dtype", name_of(timing.lead.dtype)},
         {"shape", json_of(timing.lead.shape)},
         {"threads", timing.threads},
         {"mode", name_of(timing.tiling.mode)},
         {"seconds", timing.seconds},
         {"bytes", static_cast<std::int64_t>(timing.bytes)},
         {"gigabytes_per_second", timing.gigabytes_per_second()},
         {"share_of_limit", timing.share_of_limit ? Json(*timing.share_of_limit) : Json()}});
  }
  print_json(json);
}

void print_as_text(const Request& request, const std::vector<Timing>& timings) {
  Table table{{concat(request.op, " on ", targets().front()), "threads", "mode", "microseconds",
               "GB/s", "of the limit"}};
  for (const Timing& timing : timings) {
    table.push_back(
        {text_of_desc(timing.lead), text_of(timing.threads), text_of(timing.tiling.mode),
         rounded(timing.seconds * 1e6), rounded(timing.gigabytes_per_second()),
         timing.share_of_limit ? concat(std::lround(100 * *timing.share_of_limit), "%") : "-"});
  }
  print_table(table);
}

}  // namespace

ExitStatus bench(const Request& request) {
  const std::vector<Case> cases = cases_of(request);
  // A bad last case should not cost the time of all the others.
  for (const Case& of : cases) Call(request, of, Call::Purpose::planning).plan();
  std::vector<Timing> timings;
  timings.reserve(cases.size());
  for (const Progress progress; const Case& of : cases) {
    timings.push_back(time_case(request, of, [&](int round) {
      progress.show(concat("case ", timings.size() + 1, " of ", cases.size(), ", round ", round + 1,
                           " of ", kRounds));
    }));
  }
  request.json ? print_as_json(request, timings) : print_as_text(request, timings);
  return kSuccess;
}

}  // namespace normfuse::cli
