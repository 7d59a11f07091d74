#include <gtest/gtest.h>

#include "support/device.h"
#include "support/fail.h"

namespace normfuse::test {

Device device_under_test() { return {}; }

void for_each_target(const Variant& body) {
  for (const std::string_view target : targets()) {
    for (const bool streaming : {false, true}) {
      SCOPED_TRACE(concat(target, streaming ? " streaming" : ""));
      body({.streaming = streaming, .target = target});
      if (testing::Test::HasFailure()) return;
    }
  }
}

void run_on_device(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
                   ThreadPool* pool) {
  run_where_they_lie(plan, inputs, outputs, pool);
}

}  // namespace normfuse::test
