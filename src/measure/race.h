#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace normfuse::measure {

/// Times a subject against rivals in turns, so that a noisy machine slows them all alike.
class Race {
 public:
  using Runner = std::function<void()>;

  Race(Runner subject, std::vector<Runner> rivals);

  /// Each runner in turn warms the caches its own way, then is timed. Returns the subject's seconds
  /// per call.
  double run_round();

  // Medians over the rounds so far.
  double subject_seconds() const;
  /// Each round's best rival's time over the subject's: above 1 when the subject is faster.
  double ratio() const;

 private:
  struct Lane {
    Runner runner;
    std::int64_t calls_per_round = 1;
    std::vector<double> seconds{};
  };

  std::vector<Lane> lanes_;  // The subject is first.
};

}  // namespace normfuse::measure
