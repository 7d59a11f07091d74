#include "operator.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "arrays.h"
#include "gil.h"
#include "support/limits.h"
#include "torch_tensors.h"

namespace normfuse::python {
namespace {

// Taking the GIL back can mean a wait of milliseconds, which a few microseconds of work are not
// worth.
constexpr std::int64_t kLeastElementsWithoutGil = 16384;

Format format_named(const Argument& argument, const AttributeValue& name) {
  for (const Format format : kFormats) {
    if (name == AttributeValue(text_of(format))) return format;
  }
  argument.refuse(ErrorCode::invalid_format, "is ", nb::repr(argument.object).c_str(),
                  ", but must be ", join(kFormats));
}

}  // namespace

// One call, from borrowing its arguments to wrapping its results.
class Operator::Run {
 public:
  Run(Operator& op, const Objects& objects, bool is_torch)
      : op_(op),
        objects_(objects),
        is_torch_(is_torch),
        pool_(is_torch ? torch::pool() : nullptr) {}

  nb::tuple operator()(const nb::tuple& attributes) {
    for (std::size_t i = 0; i < op_.inputs_.size(); ++i) {
      const TensorView view =
          objects_[i].is_none() ? TensorView() : borrow(i, op_.inputs_[i], /*is_written=*/false);
      input_descs_.push_back(view.desc);
      input_data_.push_back(view.data);
    }
    device_ = input_descs_[0].device;
    if (device_ != Device()) pool_ = nullptr;
    read_attributes(attributes);
    // A copy, since another thread may replace it in the cache.
    Plan plan = find_plan({});
    const std::span<const TensorDesc> inferred = plan.outputs();
    for (std::size_t i = 0; i < inferred.size(); ++i) borrow_output(i, inferred[i]);
    if (!std::ranges::equal(output_descs_, inferred)) plan = find_plan(output_descs_);
    for (std::size_t i = 0; i < output_descs_.size(); ++i) {
      if (given_output(i).is_none()) allocate_output(i);
    }
    execute(plan);

    auto results = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(output_descs_.size())));
    if (!results.is_valid()) throw nb::python_error();
    for (std::size_t i = 0; i < output_descs_.size(); ++i)
      PyTuple_SetItem(results.ptr(), static_cast<Py_ssize_t>(i), result(i).release().ptr());
    return results;
  }

 private:
  nb::handle given_output(std::size_t i) const { return objects_[op_.inputs_.size() + i]; }

  TensorView borrow(std::size_t index, std::string_view name, bool is_written) {
    return loans_.borrow({op_.name_, name, objects_[index], is_written}, is_torch_);
  }

  void read_attributes(const nb::tuple& values) {
    if (values.size() != op_.attributes_.size())
      fail(ErrorCode::invalid_argument, op_.name_, ": needs ", op_.attributes_.size(),
           " attributes");
    attributes_.reserve(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      Argument argument{op_.name_, op_.attributes_[i], values[i]};
      if (argument.name.ends_with('?')) {
        if (argument.object.is_none()) continue;
        argument.name.remove_suffix(1);
      }
      if (argument.name == "src") {
        input_descs_[0].format =
            format_named(argument, attribute_value(argument, op_.kinds_.at(i)));
      } else {
        attributes_.emplace_back(std::string(argument.name),
                                 attribute_value(argument, op_.kinds_.at(i)));
      }
    }
  }

  const Plan& find_plan(ListView<TensorDesc> outputs) {
    const int threads = pool_ != nullptr ? std::clamp(pool_->worker_count(), 1, kMaxThreads) : 0;
    return op_.plans_.find(op_.name_, input_descs_, outputs, attributes_, {.threads = threads});
  }

  void borrow_output(std::size_t i, const TensorDesc& inferred) {
    TensorView view{nullptr, inferred};
    if (!given_output(i).is_none())
      view = borrow(op_.inputs_.size() + i, op_.outputs_[i], /*is_written=*/true);
    // No array has a format of its own.
    view.desc.format = inferred.format;
    output_descs_.push_back(view.desc);
    output_data_.push_back(view.data);
  }

  void allocate_output(std::size_t i) {
    const TensorDesc& desc = output_descs_[i];
    if (is_torch_) {
      new_objects_[i] = torch::allocate({op_.name_, op_.outputs_[i], {}}, desc, output_data_[i],
                                        {objects_[0], &input_descs_[0]});
    } else {
      output_data_[i] = new_tensors_[i].emplace(desc.dtype, desc.shape).data();
    }
  }

  void execute(const Plan& plan) const {
    std::optional<Tensor> workspace;
    nb::object torch_workspace;
    Context context{.pool = pool_};
    if (device_ != Device()) context.stream = torch::current_stream(device_);
    if (const std::size_t bytes = plan.workspace_size(); bytes > 0) {
      const Dims shape = shape_for_bytes(bytes);
      void* data = nullptr;
      if (device_ == Device()) {
        data = workspace.emplace(DType::uint8, shape).data();
      } else {
        // PyTorch's allocator follows the stream, so it can take this back before the kernel runs.
        torch_workspace = torch::allocate({op_.name_, "the workspace", {}},
                                          {DType::uint8, shape, {}, Format::nd, device_}, data);
      }
      context.workspace = {static_cast<std::byte*>(data), bytes};
    }
    std::optional<WithoutGil> unlocked;
    if (plan.tiling().rows * plan.tiling().cols >= kLeastElementsWithoutGil) unlocked.emplace();
    plan.run(input_data_, output_data_, context);
  }

  nb::object result(std::size_t i) {
    if (!given_output(i).is_none()) return nb::borrow(given_output(i));
    if (is_torch_) return std::move(new_objects_[i]);
    return wrap_like(objects_[0], std::move(*new_tensors_[i]));
  }

  Operator& op_;
  const Objects& objects_;
  bool is_torch_;
  ThreadPool* pool_;
  Device device_;
  Attributes attributes_;
  InlineVector<TensorDesc, kMostTensors> input_descs_;
  InlineVector<TensorDesc, kMostOutputs> output_descs_;
  InlineVector<const void*, kMostTensors> input_data_;
  InlineVector<void*, kMostOutputs> output_data_;
  Loans loans_;
  std::array<std::optional<Tensor>, kMostOutputs> new_tensors_;
  std::array<nb::object, kMostOutputs> new_objects_;
};

Operator::Operator(std::string name, Names inputs, Names attributes, Names kinds, Names outputs)
    : name_(std::move(name)),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      kinds_(std::move(kinds)),
      outputs_(std::move(outputs)) {
  if (inputs_.empty() || inputs_.size() > kMostTensors - kMostOutputs ||
      outputs_.size() > kMostOutputs) {
    fail(ErrorCode::unsupported, name_, " has too many tensors, or no input");
  }
}

Operator::Objects Operator::collect(const nb::tuple& inputs, nb::handle out) const {
  if (inputs.size() != inputs_.size())
    fail(ErrorCode::missing_argument, name_, ": needs ", join(inputs_, " and "));
  Objects objects;
  for (const nb::handle input : inputs) objects.push_back(input);
  if (PyTuple_Check(out.ptr()) &&
      static_cast<std::size_t>(PyTuple_Size(out.ptr())) == outputs_.size()) {
    for (const nb::handle output : nb::borrow<nb::tuple>(out)) objects.push_back(output);
  } else if (out.is_none() || (outputs_.size() == 1 && !PyTuple_Check(out.ptr()))) {
    for (std::size_t i = 0; i < outputs_.size(); ++i) objects.push_back(out);
  } else {
    fail(ErrorCode::missing_argument, name_,
         ": out must be a tuple of an array or None for each of ", join(outputs_, " and "));
  }
  return objects;
}

nb::object Operator::call(const nb::tuple& inputs, const nb::tuple& attributes, nb::handle out,
                          nb::handle result_type) {
  const Objects objects = collect(inputs, out);
  const bool is_torch = std::ranges::any_of(objects, is_torch_tensor);
  if (is_torch && (!torch::are_plain(objects) || torch::need_autograd(objects)))
    return nb::borrow(Py_NotImplemented);
  nb::tuple results;
  try {
    results = Run(*this, objects, is_torch)(attributes);
  } catch (const torch::NoMemoryToLend&) {
    return nb::borrow(Py_NotImplemented);
  }
  if (is_torch && !out.is_none()) torch::bump_versions(std::span(objects).subspan(inputs_.size()));
  if (result_type.is_none()) return results[0];
  // A named tuple's own constructor is Python code.
  nb::object named = nb::steal(PyTuple_Type.tp_new(
      reinterpret_cast<PyTypeObject*>(result_type.ptr()), nb::make_tuple(results).ptr(), nullptr));
  if (!named.is_valid()) throw nb::python_error();
  return named;
}

bool Operator::has_plain_tensors(const nb::tuple& inputs) const {
  return torch::are_plain(collect(inputs, nb::none()));
}

nb::object Operator::call_as_kernel(const nb::tuple& inputs, const nb::tuple& attributes) {
  const Objects objects = collect(inputs, nb::none());
  const nb::tuple results = Run(*this, objects, /*is_torch=*/true)(attributes);
  return outputs_.size() == 1 ? nb::object(results[0]) : nb::object(results);
}

}  // namespace normfuse::python
