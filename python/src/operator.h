#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "support/inline_vector.h"
#include "support/plan_cache.h"

namespace normfuse::python {

/// One of the library's operators, called with tuples of Python objects. _core.pyi describes it.
class Operator {
 public:
  using Names = std::vector<std::string>;

  Operator(std::string name, Names inputs, Names attributes, Names kinds, Names outputs);

  nb::object call(const nb::tuple& inputs, const nb::tuple& attributes, nb::handle out,
                  nb::handle result_type);
  bool has_plain_tensors(const nb::tuple& inputs) const;
  nb::object call_as_kernel(const nb::tuple& inputs, const nb::tuple& attributes);

 private:
  static constexpr std::size_t kMostTensors = 12;
  static constexpr std::size_t kMostOutputs = 4;
  /// The inputs, and then the outputs, with None for each that is not given.
  using Objects = InlineVector<nb::handle, kMostTensors>;
  class Run;

  Objects collect(const nb::tuple& inputs, nb::handle out) const;

  std::string name_;
  Names inputs_;
  Names attributes_;
  Names kinds_;
  Names outputs_;
  /// Guarded by the GIL.
  PlanCache plans_;
};

}  // namespace normfuse::python
