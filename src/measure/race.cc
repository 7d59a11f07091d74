#include "measure/race.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace normfuse::measure {
namespace {

// Long beside the clock's resolution, short beside a neighbour's bursts.
constexpr double kSecondsPerTurn = 1e-3;

double seconds_per_call(const Race::Runner& runner, std::int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < calls; ++i) runner();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(calls);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

Race::Race(Runner subject, std::vector<Runner> rivals) {
  lanes_.push_back({std::move(subject)});
  for (Runner& rival : rivals) lanes_.push_back({std::move(rival)});
  for (Lane& lane : lanes_) {
    lane.runner();
    std::int64_t& calls = lane.calls_per_round;
    while (seconds_per_call(lane.runner, calls) * static_cast<double>(calls) < kSecondsPerTurn) {
      calls *= 2;
    }
  }
}

double Race::run_round() {
  for (Lane& lane : lanes_) {
    seconds_per_call(lane.runner, std::max<std::int64_t>(lane.calls_per_round / 2, 2));
    lane.seconds.push_back(seconds_per_call(lane.runner, lane.calls_per_round));
  }
  return lanes_.front().seconds.back();
}

double Race::subject_seconds() const { return median(lanes_.front().seconds); }

double Race::ratio() const {
  std::vector<double> ratios = lanes_.front().seconds;
  for (std::size_t round = 0; round < ratios.size(); ++round) {
    const auto time = [&](const Lane& lane) { return lane.seconds[round]; };
    ratios[round] =
        time(*std::ranges::min_element(lanes_.begin() + 1, lanes_.end(), {}, time)) / ratios[round];
  }
  return median(ratios);
}

}  // namespace normfuse::measure
