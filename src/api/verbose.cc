#include "api/verbose.h"

#include <chrono>
#include <cmath>
#include <cstdio>

#include "core/parallel.h"
#include "support/environment.h"
#include "support/fail.h"

namespace normfuse {

bool is_verbose() {
  static const bool verbose = environment_choice("NORMFUSE_VERBOSE", {"0", "1"}) == 1;
  return verbose;
}

std::string describe_call(const CheckedCall& call) {
  std::string text = call.rules.name;
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const TensorDesc& input = call.input_descs[i];
    text += concat(" ", call.rules.inputs[i].name, "=", input.dtype, input.shape);
  }
  return text;
}

void run_and_report(std::string_view description, const Tiling& tiling, const Context& context,
                    const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  const int threads = std::min(tiling.threads, usable_workers(pool_or_default(context.pool)));
  const std::string line = concat("normfuse: ", description, " target=", tiling.target,
                                  " mode=", tiling.mode, " (", tiling.reason, ") key=", tiling.key,
                                  " threads=", threads, " streaming=", tiling.streaming,
                                  tiling.form.empty() ? "" : concat(" form=", tiling.form),
                                  " time=", std::round(time.count() * 100) / 100, "us\n");
  std::fputs(line.c_str(), stderr);
}

}  // namespace normfuse
