#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "support/plan_cache.h"

namespace normfuse::python {

/// An operator as a patched module calls it, with all but the tensors settled. _core.pyi describes
/// it.
class ModuleKernel {
 public:
  /// A bit for each DeviceKind that the model was patched for.
  using Devices = unsigned;

  ModuleKernel(std::string op, const nb::dict& attributes, std::string roles,
               const std::vector<std::int64_t>& row,
               const std::vector<std::vector<nb::object>>& admitted, std::string_view layout);

  nb::object call(const nb::tuple& tensors, Devices devices);
  nb::object turn_each(const nb::tuple& tensors, const std::array<int, 4>& placing,
                       Devices devices);
  const char* objection(const nb::tuple& tensors, Devices devices) const;
  nb::list run(const nb::tuple& tensors, bool with_statistics);

 private:
  static constexpr std::size_t kMostTensors = 3;
  using DTypes = std::array<DType, kMostTensors>;
  using Outputs = std::array<nb::object, kMostTensors>;
  struct Inputs;

  // These three return null if the kernel may run.

  const char* borrow(const nb::tuple& tensors, Inputs& inputs) const;
  static const char* borrow_one(std::size_t input, Inputs& inputs);
  const char* judge(const Inputs& inputs) const;

  bool has_its_shape(std::size_t input, const Inputs& inputs) const;
  /// False if y cannot have the strides that the original's result would.
  bool lay_out(const Inputs& inputs, TensorDesc& y) const;
  Outputs execute(const Inputs& inputs, const TensorDesc& y, bool with_statistics);

  std::string op_;
  Attributes attributes_;
  std::string roles_;
  Dims row_;
  std::vector<DTypes> admitted_;
  bool is_always_dense_;
  bool follows_x_;
  /// For y and the statistics.
  std::size_t output_count_ = 0;
  /// Guarded by the GIL.
  PlanCache plans_;
};

}  // namespace normfuse::python
