#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "arguments.h"
#include "support/inline_vector.h"
#include "support/plan_cache.h"

namespace normfuse::python {

/// One of the library's operators, called with tuples of Python objects. _core.pyi describes it.
class Operator {
 public:
  using Attribute = std::tuple<std::string, std::string, bool>;
  using Output = std::tuple<std::string, bool>;

  Operator(std::string name, std::vector<std::string> inputs,
           const std::vector<Attribute>& attributes, const std::vector<Output>& outputs,
           std::size_t least_arguments, nb::object skip);

  nb::object call(const nb::tuple& inputs, const nb::dict& attributes, nb::handle out,
                  nb::handle result_type);
  bool has_plain_tensors(const nb::tuple& inputs) const;
  nb::object call_as_kernel(const nb::args& arguments, std::int64_t skipped);
  nb::object call_as_overload(nb::handle dispatcher, const nb::args& arguments,
                              const nb::kwargs& keywords);

 private:
  /// As many as a prototype can have of inputs, outputs or attributes.
  static constexpr std::size_t kMostPorts = 12;

  struct AttributeSlot {
    std::string name;
    std::string kind;
    bool may_be_none;
    nb::object key;
  };

  struct Given {
    /// The inputs, and then the outputs, with None for each that is not given.
    InlineVector<nb::handle, 2 * kMostPorts> tensors;
    InlineVector<nb::handle, kMostPorts> attributes;
    /// A bit for each output.
    std::uint64_t skipped = 0;
  };
  class Run;

  void collect(const nb::tuple& inputs, nb::handle out, Given& given) const;
  bool takes(std::size_t arguments) const {
    return arguments >= least_arguments_ && arguments <= inputs_.size() + attributes_.size();
  }

  std::string name_;
  std::vector<std::string> inputs_;
  /// The attributes after these have defaults in the schema.
  std::size_t least_arguments_;
  std::vector<AttributeSlot> attributes_;
  std::vector<std::string> outputs_;
  std::uint64_t skippable_ = 0;
  nb::object skip_;
  /// Guarded by the GIL.
  PlanCache plans_;
};

}  // namespace normfuse::python
