#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "measure/traffic.h"
#include "normfuse/normfuse.h"

namespace normfuse::measure {

/// Seeded values, uniform in [centre - 1, centre + 1).
Tensor random_tensor(DType dtype, const Dims& shape, std::uint32_t seed, float centre = 0);

/// Random inputs of a norm or its gradient, with weights and without other optional inputs, and
/// room for its outputs.
class Workload {
 public:
  Workload(std::string op, DType dtype, std::int64_t rows, std::int64_t cols);

  Plan plan(const Attributes& attributes = {}, const PlanOptions& options = {}) const;
  /// Runs `plan` on these tensors, which must outlive the result.
  std::function<void()> runner(const Plan& plan);
  Limit limit();

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;

 private:
  std::string op_;
};

}  // namespace normfuse::measure
