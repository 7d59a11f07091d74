#include "module_norm.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <utility>

#include "execute.h"
#include "torch_tensors.h"

namespace normfuse::python {

struct ModuleNorm::Inputs {
  std::array<nb::handle, 3> objects;
  std::array<TensorDesc, 3> descs{};
  std::array<const void*, 3> data{};
};

ModuleNorm::ModuleNorm(std::string op, std::size_t output_count, const nb::dict& attributes,
                       const std::vector<std::int64_t>& row,
                       const std::vector<TorchDTypes>& admitted, bool takes_any_strides)
    : op_(std::move(op)),
      output_count_(output_count),
      row_(row),
      takes_any_strides_(takes_any_strides) {
  for (const auto& [key, value] : attributes) {
    const auto name = nb::cast<std::string>(key);
    attributes_.emplace_back(name, attribute_value({op_, name, value}));
  }
  const auto dtype = [&](nb::handle object) {
    return object.is_none() ? DType::none : torch::dtype_of({op_, "dtype", object});
  };
  for (const auto& [x, weight, bias] : admitted)
    admitted_.push_back({dtype(x), dtype(weight), dtype(bias)});
}

const char* ModuleNorm::borrow(Inputs& inputs) const {
  if (!torch::have_plain_types(inputs.objects)) return "an argument is not a plain tensor";
  std::array<DType, 3> dtypes{};
  for (std::size_t i = 0; i < dtypes.size(); ++i) {
    if (inputs.objects[i].is_none()) continue;
    const std::optional<TensorView> view = torch::cpu_view_of(inputs.objects[i]);
    if (!view) return "a tensor is not an ordinary one on the CPU";
    if (view->data == nullptr) return "a tensor is empty";
    if (!is_aligned(*view)) return "a tensor's address is not a multiple of its element's size";
    const std::span<const std::int64_t> shape = view->desc.shape;
    if (!std::ranges::equal(i == 0 ? shape.last(std::min(shape.size(), row_.size())) : shape, row_))
      return "its shapes are not those that were probed";
    inputs.descs[i] = view->desc;
    inputs.data[i] = view->data;
    dtypes[i] = view->desc.dtype;
  }
  if (std::ranges::find(admitted_, dtypes) == admitted_.end())
    return "it is not the library's norm in these dtypes";
  return nullptr;
}

std::array<nb::object, 3> ModuleNorm::execute(const Inputs& inputs, bool with_statistics) {
  // An operator may have no port for a bias.
  const std::size_t input_count = inputs.objects[2].is_none() ? 2 : 3;
  const std::array<TensorDesc, 3> y_alone{{{inputs.descs[0].dtype, inputs.descs[0].shape}}};
  // A copy, since another thread may replace it in the cache.
  const Plan plan = plans_.find(op_, std::span(inputs.descs).first(input_count),
                                std::span(y_alone).first(with_statistics ? 0 : output_count_),
                                attributes_, {.threads = threads_of(torch::pool())});
  std::array<nb::object, 3> outputs;
  std::array<void*, 3> data{};
  for (std::size_t i = 0; i < (with_statistics ? output_count_ : 1); ++i)
    outputs[i] = torch::allocate_resizable({op_, "an output", {}}, plan.outputs()[i], data[i]);
  python::execute(op_, plan, std::span(inputs.data).first(input_count),
                  std::span(data).first(output_count_), torch::pool());
  return outputs;
}

nb::object ModuleNorm::call(nb::handle x, nb::handle weight, nb::handle bias) {
  Inputs inputs{{x, weight, bias}};
  if (torch::is_watched() || borrow(inputs) != nullptr ||
      !(takes_any_strides_ || inputs.descs[0].strides.empty()))
    return nb::none();
  if (torch::need_autograd(inputs.objects)) return nb::borrow(Py_NotImplemented);
  return execute(inputs, /*with_statistics=*/false)[0];
}

const char* ModuleNorm::objection(nb::handle x, nb::handle weight, nb::handle bias) const {
  Inputs inputs{{x, weight, bias}};
  const char* reason = borrow(inputs);
  return reason != nullptr ? reason : "";
}

nb::list ModuleNorm::run(nb::handle x, nb::handle weight, nb::handle bias, bool with_statistics) {
  Inputs inputs{{x, weight, bias}};
  if (const char* reason = borrow(inputs)) fail(ErrorCode::invalid_argument, op_, ": ", reason);
  nb::list results;
  for (const nb::object& output : execute(inputs, with_statistics)) {
    if (output.is_valid()) results.append(output);
  }
  return results;
}

}  // namespace normfuse::python
