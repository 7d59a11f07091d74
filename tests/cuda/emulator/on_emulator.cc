#include <gtest/gtest.h>

#include "cuda/emulator/block.h"
#include "support/device.h"

namespace normfuse::test {

Device device_under_test() { return {DeviceKind::cuda}; }

void for_each_target(const Variant& body) {
  for (const bool in_reverse : {true, false}) {
    SCOPED_TRACE(in_reverse ? "in reverse" : "forward");
    cuda::emulator::settings().in_reverse = in_reverse;
    body({});
  }
}

void run_on_device(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
                   ThreadPool* pool) {
  run_where_they_lie(plan, inputs, outputs, pool);
}

}  // namespace normfuse::test
