#include "module_kernel.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <utility>

#include "execute.h"
#include "support/inline_vector.h"
#include "torch_tensors.h"

namespace normfuse::python {
namespace {

using Axes = InlineVector<std::size_t, kMaxRank>;

// Those longer than 1, from the innermost in memory outwards. Empty if they are in their usual
// order.
Axes permuted_axes(const TensorDesc& desc) {
  Axes axes;
  for (std::size_t axis = desc.strides.size(); axis-- > 0;) {
    if (desc.shape[axis] != 1) axes.push_back(axis);
  }
  const auto place = [&](std::size_t axis) {
    return std::pair(desc.strides[axis], kMaxRank - axis);
  };
  if (std::ranges::is_sorted(axes, {}, place)) return {};
  std::ranges::sort(axes, {}, place);
  return axes;
}

Dims with_axis(const Dims& dims, int axis) {
  Dims longer;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    if (int(i) == axis) longer.push_back(1);
    longer.push_back(dims[i]);
  }
  return longer;
}

}  // namespace

struct ModuleKernel::Inputs {
  Devices devices;
  std::array<nb::handle, kMostTensors> objects{Py_None, Py_None, Py_None};
  std::array<TensorDesc, kMostTensors> descs{};
  std::array<const void*, kMostTensors> data{};
};

ModuleKernel::ModuleKernel(std::string op, const nb::dict& attributes, std::string roles,
                           const std::vector<std::int64_t>& row,
                           const std::vector<std::vector<nb::object>>& admitted,
                           std::string_view layout)
    : op_(std::move(op)),
      roles_(std::move(roles)),
      row_(row),
      is_always_dense_(layout == "dense"),
      follows_x_(layout == "as the input") {
  if (roles_.size() > kMostTensors) fail(ErrorCode::unsupported, op_, " has too many inputs");
  for (const auto& [key, value] : attributes) {
    const auto name = nb::cast<std::string>(key);
    if (!value.is_none()) attributes_.emplace_back(name, attribute_value({op_, name, value}));
  }
  for (const std::vector<nb::object>& objects : admitted) {
    DTypes& dtypes = admitted_.emplace_back();
    for (std::size_t i = 0; i < objects.size(); ++i) {
      if (!objects[i].is_none()) dtypes.at(i) = torch::dtype_of({op_, "dtype", objects[i]});
    }
  }
}

bool ModuleKernel::has_its_shape(std::size_t input, const Inputs& inputs) const {
  const std::span<const std::int64_t> shape = inputs.descs[input].shape;
  const std::span<const std::int64_t> x = inputs.descs[0].shape;
  if (input == 0)
    return !x.empty() && std::ranges::equal(x.last(std::min(x.size(), row_.size())), row_);
  if (roles_[input] == 'x') return std::ranges::equal(shape, x);
  if (roles_[input] == 'w') return std::ranges::equal(shape, row_);
  const auto broadcasts = [](std::int64_t own, std::int64_t of_x) {
    return own == 1 || own == of_x;
  };
  return !shape.empty() && shape.size() <= x.size() &&
         std::ranges::equal(shape, inputs.descs[1].shape) &&
         std::equal(shape.rbegin() + 1, shape.rend(), x.rbegin() + 1, broadcasts);
}

const char* ModuleKernel::borrow(const nb::tuple& tensors, Inputs& inputs) const {
  if (tensors.size() != roles_.size()) return "it has other arguments than were probed";
  for (std::size_t i = 0; i < roles_.size(); ++i)
    inputs.objects[i] = PyTuple_GetItem(tensors.ptr(), i);
  if (!torch::have_plain_types(inputs.objects)) return "an argument is not a plain tensor";
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (const char* reason = borrow_one(i, inputs)) return reason;
  }
  return judge(inputs);
}

const char* ModuleKernel::borrow_one(std::size_t input, Inputs& inputs) {
  if (inputs.objects[input].is_none()) return nullptr;
  const std::optional<TensorView> view = torch::ordinary_view_of(inputs.objects[input]);
  if (!view) return "a tensor is not an ordinary one on the CPU or on CUDA";
  if ((inputs.devices >> int(view->desc.device.kind) & 1) == 0)
    return "it was not patched for that device";
  if (view->data == nullptr || count_elements(view->desc.shape) == 0) return "a tensor is empty";
  if (!is_aligned(*view)) return "a tensor's address is not a multiple of its element's size";
  inputs.descs[input] = view->desc;
  inputs.data[input] = view->data;
  return nullptr;
}

const char* ModuleKernel::judge(const Inputs& inputs) const {
  DTypes dtypes{};
  for (std::size_t i = 0; i < roles_.size(); ++i) {
    if (inputs.objects[i].is_none()) continue;
    dtypes[i] = inputs.descs[i].dtype;
    if (inputs.descs[i].device != inputs.descs[0].device) return "its tensors are on two devices";
    if (!has_its_shape(i, inputs)) return "its shapes are not those that were probed";
    // PyTorch would let it have a say in the result's strides.
    if (i > 0 && roles_[i] == 'x' && !permuted_axes(inputs.descs[i]).empty())
      return "the strides of its result for such an input are not known";
  }
  if (std::ranges::find(admitted_, dtypes) == admitted_.end())
    return "it is not the library's formula in these dtypes";
  if (inputs.descs[0].device == Device()) return nullptr;
  static const std::vector<Device> usable = devices();
  if (std::ranges::count(usable, inputs.descs[0].device) == 0)
    return "the library cannot use that GPU";
  // It widens other operators than the CPU's, under which the module was probed.
  if (std::ranges::any_of(dtypes, [](DType dtype) { return size_of(dtype) == 2; }) &&
      torch::is_cuda_autocast_on())
    return "CUDA's autocast might widen it";
  return nullptr;
}

bool ModuleKernel::lay_out(const Inputs& inputs, TensorDesc& y) const {
  const TensorDesc& x = inputs.descs[0];
  y = {x.dtype, x.shape, {}, Format::nd, x.device};
  if (is_always_dense_ || x.strides.empty()) return true;
  const Axes axes = permuted_axes(x);
  if (axes.empty()) return true;
  if (!follows_x_ || row_.size() > 1 || axes[0] != x.shape.size() - 1 ||
      std::ranges::min(x.strides) <= 0)
    return false;
  y.strides = x.strides;
  std::int64_t stride = 1;
  for (const std::size_t axis : axes)
    y.strides[axis] = std::exchange(stride, stride * x.shape[axis]);
  return true;
}

ModuleKernel::Outputs ModuleKernel::execute(const Inputs& inputs, const TensorDesc& y,
                                            bool with_statistics) {
  const auto descs = std::span(inputs.descs).first(roles_.size());
  ThreadPool* pool = y.device == Device() ? torch::pool() : nullptr;
  const PlanOptions options{.threads = threads_of(pool)};
  std::array<TensorDesc, kMostTensors> wanted{};
  if (with_statistics || output_count_ == 0) {
    const std::span<const TensorDesc> all =
        plans_.find(op_, descs, {}, attributes_, options).outputs();
    output_count_ = all.size();
    if (with_statistics) std::ranges::copy(all, wanted.begin());
  }
  wanted[0] = y;
  // A copy, since another thread may replace it in the cache.
  const Plan plan =
      plans_.find(op_, descs, std::span(wanted).first(output_count_), attributes_, options);
  Outputs outputs;
  std::array<void*, kMostTensors> data{};
  for (std::size_t i = 0; i < (with_statistics ? output_count_ : 1); ++i)
    outputs[i] = torch::allocate_fresh({op_, "an output", {}}, wanted[i], data[i]);
  python::execute(op_, plan, std::span(inputs.data).first(roles_.size()),
                  std::span(data).first(output_count_), pool);
  return outputs;
}

nb::object ModuleKernel::call(const nb::tuple& tensors, Devices devices) {
  Inputs inputs{devices};
  TensorDesc y;
  if (torch::is_watched() || borrow(tensors, inputs) != nullptr || !lay_out(inputs, y))
    return nb::none();
  if (torch::need_autograd(inputs.objects)) return nb::borrow(Py_NotImplemented);
  return execute(inputs, y, /*with_statistics=*/false)[0];
}

nb::object ModuleKernel::turn_each(const nb::tuple& tensors, const std::array<int, 4>& placing,
                                   Devices devices) {
  const auto [rank, table_rank, axis, cols_per_angle] = placing;
  InlineVector<nb::handle, 4> objects;
  if (tensors.size() != 3 && tensors.size() != 4) return nb::none();
  for (const nb::handle tensor : tensors) objects.push_back(tensor);
  if (torch::is_watched() || !torch::have_plain_types(objects) || torch::need_autograd(objects))
    return nb::none();

  const std::size_t count = objects.size() - 2;
  Inputs inputs{devices, {Py_None, objects[count], objects[count + 1]}};
  for (const std::size_t table : {1, 2}) {
    TensorDesc& desc = inputs.descs[table];
    if (borrow_one(table, inputs) != nullptr || std::ssize(desc.shape) != table_rank)
      return nb::none();
    desc.shape = with_axis(desc.shape, axis);
    desc.strides = with_axis(desc.strides, axis);
  }
  const std::int64_t cols =
      cols_per_angle * inputs.descs[1].shape[inputs.descs[1].shape.size() - 1];
  std::array<nb::object, 2> ys;
  for (std::size_t i = 0; i < count; ++i) {
    inputs.objects[0] = objects[i];
    const Dims& shape = inputs.descs[0].shape;
    TensorDesc y;
    if (objects[i].is_none() || borrow_one(0, inputs) != nullptr || std::ssize(shape) != rank ||
        shape[rank - 1] != cols || cols % 2 != 0 || judge(inputs) != nullptr || !lay_out(inputs, y))
      return nb::none();
    ys[i] = execute(inputs, y, /*with_statistics=*/false)[0];
  }
  return count == 1 ? ys[0] : nb::make_tuple(ys[0], ys[1]);
}

const char* ModuleKernel::objection(const nb::tuple& tensors, Devices devices) const {
  Inputs inputs{devices};
  const char* reason = borrow(tensors, inputs);
  return reason != nullptr ? reason : "";
}

nb::list ModuleKernel::run(const nb::tuple& tensors, bool with_statistics) {
  Inputs inputs{~Devices()};
  if (const char* reason = borrow(tensors, inputs))
    fail(ErrorCode::invalid_argument, op_, ": ", reason);
  TensorDesc y;
  lay_out(inputs, y);
  nb::list results;
  for (const nb::object& output : execute(inputs, y, with_statistics)) {
    if (output.is_valid()) results.append(output);
  }
  return results;
}

}  // namespace normfuse::python
