#include "api/verbose.h"

#include <cmath>
#include <cstdio>

#include "support/environment.h"
#include "support/fail.h"

namespace normfuse {

bool is_verbose() {
  static const bool verbose = environment_choice("NORMFUSE_VERBOSE", {"0", "1"}) == 1;
  return verbose;
}

void report_call(const CheckedCall& call, const Tiling& tiling, int threads, double microseconds) {
  std::string line = concat("normfuse: ", call.rules.name);
  for (std::size_t i = 0; i < call.input_descs.size(); ++i) {
    const TensorDesc& input = call.input_descs[i];
    line += concat(" ", call.rules.inputs[i].name, "=", input.dtype, input.shape);
  }
  line += concat(" target=", tiling.target, " mode=", tiling.mode, " (", tiling.reason,
                 ") key=", tiling.key, " threads=", threads, " streaming=", tiling.streaming,
                 " time=", std::round(microseconds * 100) / 100, "us\n");
  std::fputs(line.c_str(), stderr);
}

}  // namespace normfuse
