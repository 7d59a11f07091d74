#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "arguments.h"
#include "support/plan_cache.h"

namespace normfuse::python {

/// A norm as a patched module calls it, with all but the tensors settled. _core.pyi describes it.
class ModuleNorm {
 public:
  /// Of x, the weight and the bias: a `torch.dtype`, or None for one that must be absent.
  using TorchDTypes = std::tuple<nb::object, nb::object, nb::object>;

  ModuleNorm(std::string op, std::size_t output_count, const nb::dict& attributes,
             const std::vector<std::int64_t>& row, const std::vector<TorchDTypes>& admitted,
             bool takes_any_strides);

  nb::object call(nb::handle x, nb::handle weight, nb::handle bias);
  const char* objection(nb::handle x, nb::handle weight, nb::handle bias) const;
  nb::list run(nb::handle x, nb::handle weight, nb::handle bias, bool with_statistics);

 private:
  struct Inputs;

  /// Null if the kernel may run.
  const char* borrow(Inputs& inputs) const;
  std::array<nb::object, 3> execute(const Inputs& inputs, bool with_statistics);

  std::string op_;
  std::size_t output_count_;
  Attributes attributes_;
  Dims row_;
  std::vector<std::array<DType, 3>> admitted_;
  bool takes_any_strides_;
  /// Guarded by the GIL.
  PlanCache plans_;
};

}  // namespace normfuse::python
