#include "operator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "arrays.h"
#include "execute.h"
#include "torch_tensors.h"

namespace normfuse::python {
namespace {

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
  Run(Operator& op, const Given& given, bool is_torch)
      : op_(op),
        given_(given),
        objects_(given.tensors),
        is_torch_(is_torch),
        pool_(is_torch ? torch::pool() : nullptr) {}

  nb::tuple operator()() {
    check_skipped();
    for (std::size_t i = 0; i < op_.inputs_.size(); ++i) {
      const TensorView view = objects_[i].is_none() ? TensorView() : borrow_input(i);
      input_descs_.push_back(view.desc);
      input_data_.push_back(view.data);
    }
    if (input_descs_[0].device != Device()) pool_ = nullptr;
    threads_ = threads_of(pool_);
    read_attributes();
    // A copy, since another thread may replace it in the cache.
    Plan plan = find_plan({});
    const std::span<const TensorDesc> inferred = plan.outputs();
    for (std::size_t i = 0; i < inferred.size(); ++i) borrow_output(i, inferred[i]);
    if (!std::ranges::equal(output_descs_, inferred)) plan = find_plan(output_descs_);
    for (std::size_t i = 0; i < output_descs_.size(); ++i) {
      if (is_new(i)) allocate_output(i);
    }
    execute(op_.name_, plan, input_data_, output_data_, pool_);

    auto results = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(output_descs_.size())));
    if (!results.is_valid()) throw nb::python_error();
    for (std::size_t i = 0; i < output_descs_.size(); ++i)
      PyTuple_SetItem(results.ptr(), static_cast<Py_ssize_t>(i), result(i).release().ptr());
    return results;
  }

 private:
  nb::handle given_output(std::size_t i) const { return objects_[op_.inputs_.size() + i]; }

  bool is_skipped(std::size_t i) const { return (given_.skipped >> i & 1) != 0; }

  bool is_new(std::size_t i) const {
    return given_output(i).is_none() && output_descs_[i].dtype != DType::none;
  }

  void check_skipped() const {
    const std::uint64_t required = given_.skipped & ~op_.skippable_;
    if (required == 0) return;
    const auto i = static_cast<std::size_t>(std::countr_zero(required));
    if (i < op_.outputs_.size())
      fail(ErrorCode::missing_argument, op_.name_, ": ", op_.outputs_[i],
           " is skipped, but is required");
    fail(ErrorCode::invalid_argument, op_.name_, ": skipped has bit ", i, " set, but there are ",
         op_.outputs_.size(), " outputs");
  }

  TensorView borrow(std::size_t index, std::string_view name, bool is_written) {
    return loans_.borrow({op_.name_, name, objects_[index], is_written}, is_torch_);
  }

  // PyTorch's own operators take a tensor at any address, as a mapped checkpoint may give it.
  TensorView borrow_input(std::size_t i) {
    const TensorView view = borrow(i, op_.inputs_[i], /*is_written=*/false);
    if (!is_torch_ || is_aligned(view)) return view;
    return torch::view_of(
        {op_.name_, op_.inputs_[i], aligned_copies_.emplace_back(objects_[i].attr("clone")())});
  }

  void read_attributes() {
    attributes_.reserve(op_.attributes_.size());
    for (std::size_t i = 0; i < given_.attributes.size(); ++i) {
      const AttributeSlot& slot = op_.attributes_[i];
      const Argument argument{op_.name_, slot.name, given_.attributes[i]};
      if (slot.may_be_none && argument.object.is_none()) continue;
      if (slot.name == "src") {
        input_descs_[0].format = format_named(argument, attribute_value(argument, slot.kind));
      } else if (is_torch_ && slot.name == "dtype" && !PyUnicode_Check(argument.object.ptr())) {
        attributes_.emplace_back(slot.name, torch::dtype_of(argument));
      } else {
        attributes_.emplace_back(slot.name, attribute_value(argument, slot.kind));
      }
    }
  }

  const Plan& find_plan(ListView<TensorDesc> outputs) {
    return op_.plans_.find(op_.name_, input_descs_, outputs, attributes_, {.threads = threads_});
  }

  void borrow_output(std::size_t i, const TensorDesc& inferred) {
    TensorView view{nullptr, inferred};
    if (!given_output(i).is_none())
      view = borrow(op_.inputs_.size() + i, op_.outputs_[i], /*is_written=*/true);
    // No array has a format of its own.
    view.desc.format = inferred.format;
    output_descs_.push_back(is_skipped(i) ? TensorDesc() : view.desc);
    output_data_.push_back(view.data);
  }

  void allocate_output(std::size_t i) {
    const TensorDesc& desc = output_descs_[i];
    if (is_torch_) {
      new_objects_[i] = torch::allocate({op_.name_, op_.outputs_[i], {}}, desc, output_data_[i]);
    } else {
      output_data_[i] = new_tensors_[i].emplace(desc.dtype, desc.shape).data();
    }
  }

  nb::object result(std::size_t i) {
    if (!is_new(i)) return nb::borrow(given_output(i));
    if (is_torch_) return std::move(new_objects_[i]);
    return wrap_like(objects_[0], std::move(*new_tensors_[i]));
  }

  Operator& op_;
  const Given& given_;
  std::span<const nb::handle> objects_;
  bool is_torch_;
  ThreadPool* pool_;
  int threads_ = 0;
  Attributes attributes_;
  InlineVector<TensorDesc, kMostPorts> input_descs_;
  InlineVector<TensorDesc, kMostPorts> output_descs_;
  InlineVector<const void*, kMostPorts> input_data_;
  InlineVector<void*, kMostPorts> output_data_;
  Loans loans_;
  std::vector<nb::object> aligned_copies_;
  std::array<std::optional<Tensor>, kMostPorts> new_tensors_;
  std::array<nb::object, kMostPorts> new_objects_;
};

Operator::Operator(std::string name, std::vector<std::string> inputs,
                   const std::vector<Attribute>& attributes, const std::vector<Output>& outputs,
                   std::size_t least_arguments, nb::object skip)
    : name_(std::move(name)),
      inputs_(std::move(inputs)),
      least_arguments_(least_arguments),
      skip_(std::move(skip)) {
  if (inputs_.empty() || std::max({inputs_.size(), attributes.size(), outputs.size()}) > kMostPorts)
    fail(ErrorCode::unsupported, name_, " has too many arguments, or no input");
  for (const auto& [key, kind, may_be_none] : attributes)
    attributes_.push_back(
        {key, kind, may_be_none, nb::steal(PyUnicode_InternFromString(key.c_str()))});
  for (const auto& [output, is_optional] : outputs) {
    skippable_ |= std::uint64_t{is_optional} << outputs_.size();
    outputs_.push_back(output);
  }
}

void Operator::collect(const nb::tuple& inputs, nb::handle out, Given& given) const {
  if (inputs.size() != inputs_.size())
    fail(ErrorCode::missing_argument, name_, ": needs ", join(inputs_, " and "));
  for (const nb::handle input : inputs) given.tensors.push_back(input);
  const bool is_tuple = PyTuple_Check(out.ptr());
  const std::size_t count = is_tuple ? PyTuple_Size(out.ptr()) : 1;
  if (!out.is_none() && count != outputs_.size()) {
    fail(ErrorCode::missing_argument, name_,
         ": out must be a tuple of an array or None for each of ", join(outputs_, " and "));
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const nb::handle output = is_tuple ? PyTuple_GetItem(out.ptr(), i) : out;
    given.skipped |= std::uint64_t{output.is(skip_)} << i;
    given.tensors.push_back(output.is(skip_) ? Py_None : output);
  }
}

nb::object Operator::call(const nb::tuple& inputs, const nb::dict& attributes, nb::handle out,
                          nb::handle result_type) {
  Given given;
  collect(inputs, out, given);
  for (const AttributeSlot& slot : attributes_)
    given.attributes.push_back(PyDict_GetItem(attributes.ptr(), slot.key.ptr()));
  if (attributes.size() != attributes_.size() ||
      !std::ranges::all_of(given.attributes, &nb::handle::is_valid))
    fail(ErrorCode::missing_argument, name_, ": the function's attributes are not the prototype's");
  const std::span<const nb::handle> objects = given.tensors;
  const bool is_torch = std::ranges::any_of(objects, is_torch_tensor);
  if (is_torch && (!torch::are_plain(objects) || torch::need_autograd(objects)))
    return nb::borrow(Py_NotImplemented);
  nb::tuple results;
  try {
    results = Run(*this, given, is_torch)();
  } catch (const torch::NoMemoryToLend&) {
    return nb::borrow(Py_NotImplemented);
  }
  if (is_torch && !out.is_none()) torch::bump_versions(objects.subspan(inputs_.size()));
  if (result_type.is_none()) return results[0];
  // A named tuple's own constructor is Python code.
  static const auto new_tuple = reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
  nb::object named = nb::steal(new_tuple(reinterpret_cast<PyTypeObject*>(result_type.ptr()),
                                         nb::make_tuple(results).ptr(), nullptr));
  if (!named.is_valid()) throw nb::python_error();
  return named;
}

bool Operator::has_plain_tensors(const nb::tuple& inputs) const {
  Given given;
  collect(inputs, nb::none(), given);
  return torch::are_plain(given.tensors);
}

nb::object Operator::call_as_kernel(const nb::args& arguments, std::int64_t skipped) {
  if (!takes(arguments.size()))
    fail(ErrorCode::missing_argument, name_, ": needs every input and attribute");
  Given given;
  given.skipped = static_cast<std::uint64_t>(skipped);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const nb::handle argument = PyTuple_GetItem(arguments.ptr(), i);
    i < inputs_.size() ? given.tensors.push_back(argument) : given.attributes.push_back(argument);
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) given.tensors.push_back(Py_None);
  const nb::tuple results = Run(*this, given, /*is_torch=*/true)();
  return outputs_.size() == 1 ? nb::object(results[0]) : nb::object(results);
}

nb::object Operator::call_as_overload(nb::handle dispatcher, const nb::args& arguments,
                                      const nb::kwargs& keywords) {
  PyObject* skipped = keywords.empty() ? nullptr : PyDict_GetItemString(keywords.ptr(), "skipped");
  std::int64_t bits = 0;
  if (takes(arguments.size()) &&
      (keywords.empty() || (keywords.size() == 1 && skipped != nullptr && outputs_.size() > 1 &&
                            nb::try_cast(nb::handle(skipped), bits)))) {
    InlineVector<nb::handle, kMostPorts> inputs;
    for (std::size_t i = 0; i < inputs_.size(); ++i) inputs.push_back(arguments[i]);
    try {
      if (torch::are_plain(inputs) && !torch::need_autograd(inputs))
        return call_as_kernel(arguments, bits);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the dispatcher has the last word
    }
  }
  return dispatcher(*arguments, **keywords);
}

}  // namespace normfuse::python
