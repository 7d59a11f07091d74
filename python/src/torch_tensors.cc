#include "torch_tensors.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <memory>

#include "torch_pool.h"
#include "torch_storages.h"

namespace normfuse::python::torch {
namespace {

// The start of DLPack's table for exchanges without Python, which lends a tensor in nanoseconds.
struct ExchangeApi {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* older;
  std::array<const void*, 3> owning_functions;
  int (*borrow)(void* object, nb::dlpack::dltensor* tensor);
  int (*current_stream)(std::int32_t device_type, std::int32_t index, void** stream);
};

struct Torch {
  explicit Torch(nb::tuple given) : watchers(std::move(given)) {
    const nb::object table = nb::getattr(tensor_type, "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api") != 0) {
      exchange =
          static_cast<const ExchangeApi*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
    }
    if (pool == nullptr || exchange == nullptr || exchange->major_version != 1 ||
        exchange->borrow == nullptr || exchange->current_stream == nullptr) {
      throw nb::import_error("normfuse needs PyTorch 2.10 or later");
    }
    for (std::size_t i = 1; i < dtypes.size(); ++i)
      dtypes[i] = module.attr(text_of(static_cast<DType>(i)).c_str());
  }

  nb::module_ module = nb::module_::import_("torch");
  nb::object tensor_type = module.attr("Tensor");
  nb::object parameter_type = module.attr("nn").attr("Parameter");
  nb::object is_neg = tensor_type.attr("is_neg");
  nb::object is_grad_enabled = module.attr("is_grad_enabled");
  nb::object increment_version = module.attr("_C").attr("_increment_version");
  nb::object empty_strided = module.attr("empty_strided");
  // What Inductor's code allocates with. It takes a fraction of the time of that.
  nb::object empty_strided_cpu =
      module.attr("_C").attr("_dynamo").attr("guards").attr("_empty_strided_cpu");
  nb::object device_type = module.attr("device");
  nb::object requires_grad = tensor_type.attr("requires_grad");
  descrgetfunc get_property =
      reinterpret_cast<descrgetfunc>(PyType_GetSlot(Py_TYPE(requires_grad.ptr()), Py_tp_descr_get));
  nb::object is_inference = tensor_type.attr("is_inference");
  nb::object is_inference_mode_enabled = module.attr("is_inference_mode_enabled");
  nb::tuple watchers;
  std::array<nb::object, kAllDTypes.size() + 1> dtypes;
  const ExchangeApi* exchange = nullptr;
  ThreadPool* pool = find_pool();
};

// Never destroyed, since Python may be gone by then.
const Torch* bound = nullptr;

// These run some twenty times a call, so they do without nanobind's generality.
bool is_true(PyObject* new_reference) {
  if (new_reference == nullptr) throw nb::python_error();
  return PyObject_IsTrue(nb::steal(new_reference).ptr()) != 0;
}

bool ask(nb::handle function) { return is_true(PyObject_CallNoArgs(function.ptr())); }

bool ask(nb::handle method, nb::handle tensor) {
  return is_true(PyObject_CallFunctionObjArgs(method.ptr(), tensor.ptr(), nullptr));
}

bool requires_grad(nb::handle tensor) {
  return is_true(bound->get_property(bound->requires_grad.ptr(), tensor.ptr(), nullptr));
}

PyObject* dtype_object(DType dtype) { return bound->dtypes[static_cast<std::size_t>(dtype)].ptr(); }

nb::object tuple_of(const Dims& dims) {
  nb::object tuple = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(dims.size())));
  if (!tuple.is_valid()) throw nb::python_error();
  for (std::size_t i = 0; i < dims.size(); ++i)
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(i), nb::int_(dims[i]).release().ptr());
  return tuple;
}

nb::object empty(const TensorDesc& desc) {
  const nb::handle dtype = dtype_object(desc.dtype);
  Dims strides = desc.shape;
  std::int64_t stride = 1;
  for (std::size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(desc.shape[axis], 1);
  }
  const nb::object steps = tuple_of(desc.strides.empty() ? strides : desc.strides);
  if (desc.device == Device()) return bound->empty_strided_cpu(tuple_of(desc.shape), steps, dtype);
  return bound->empty_strided(tuple_of(desc.shape), steps, nb::arg("dtype") = dtype,
                              nb::arg("device") = bound->device_type("cuda", desc.device.index));
}

// PyTorch's allocator does not ask for huge pages, and from this size on page faults
// would take most of the time.
constexpr std::size_t kLargeBytes = std::size_t{4} << 20;

std::size_t cpu_bytes(const TensorDesc& desc) {
  return desc.device == Device() ? count_elements(desc.shape) * size_of(desc.dtype) : 0;
}

std::uintptr_t address_of(const TensorView& view) {
  return reinterpret_cast<std::uintptr_t>(view.data);
}

// PyTorch has no negative strides.
std::uintptr_t end_of(const TensorView& view) {
  const Dims strides = strides_of(view.desc);
  std::int64_t elements = 1;
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    elements += (view.desc.shape[axis] - 1) * strides[axis];
  return address_of(view) + elements * size_of(view.desc.dtype);
}

}  // namespace

void bind(const nb::tuple& watchers) {
  if (bound == nullptr) bound = new Torch(watchers);
}

bool is_tensor(nb::handle object) {
  if (bound != nullptr)
    return PyObject_TypeCheck(object.ptr(),
                              reinterpret_cast<PyTypeObject*>(bound->tensor_type.ptr()));
  const nb::object type =
      nb::getattr(nb::handle(PyImport_GetModuleDict()).attr("get")("torch"), "Tensor", nb::none());
  return type.is_type() && nb::isinstance(object, type);
}

bool is_watched() {
  for (const nb::handle watcher : bound->watchers) {
    if (ask(watcher)) return true;
  }
  return false;
}

bool are_plain(std::span<const nb::handle> objects) {
  return bound != nullptr && !is_watched() && have_plain_types(objects);
}

bool have_plain_types(std::span<const nb::handle> objects) {
  return std::ranges::all_of(objects, [&](nb::handle object) {
    const bool is_plain =
        object.type().is(bound->tensor_type) || object.type().is(bound->parameter_type);
    return object.is_none() || (is_plain && !ask(bound->is_neg, object));
  });
}

bool need_autograd(std::span<const nb::handle> objects) {
  return ask(bound->is_grad_enabled) && std::ranges::any_of(objects, [](nb::handle object) {
           return !object.is_none() && requires_grad(object);
         });
}

TensorView view_of(const Argument& argument) {
  if (argument.is_written && ask(bound->is_inference, argument.object) &&
      !ask(bound->is_inference_mode_enabled)) {
    argument.refuse(ErrorCode::invalid_argument,
                    "is an inference tensor, so it cannot be written here");
  }
  nb::dlpack::dltensor tensor;
  const bool is_lent = bound->exchange->borrow(argument.object.ptr(), &tensor) == 0;
  if (is_lent && tensor.device.device_type == nb::device::cpu::value)
    return python::view_of(argument, tensor, Device());
  if (is_lent && tensor.device.device_type == nb::device::cuda::value)
    return python::view_of(argument, tensor, {DeviceKind::cuda, tensor.device.device_id});
  PyErr_Clear();
  if (is_lent || !(nb::cast<bool>(argument.object.attr("is_cpu")) ||
                   nb::cast<bool>(argument.object.attr("is_cuda")))) {
    argument.refuse(ErrorCode::unsupported, "is on ",
                    nb::str(nb::getattr(argument.object, "device")).c_str(),
                    ", but must be on the CPU or on CUDA");
  }
  throw NoMemoryToLend(
      ErrorCode::invalid_dtype,
      concat(argument.op, ": ", argument.name, " must be a dense tensor of an ordinary dtype"));
}

std::optional<TensorView> ordinary_view_of(nb::handle tensor) {
  nb::dlpack::dltensor lent;
  if (bound->exchange->borrow(tensor.ptr(), &lent) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const bool is_cuda = lent.device.device_type == nb::device::cuda::value;
  if (!is_cuda && lent.device.device_type != nb::device::cpu::value) return std::nullopt;
  try {
    return python::view_of({"", "", tensor}, lent,
                           is_cuda ? Device{DeviceKind::cuda, lent.device.device_id} : Device());
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_cuda_autocast_on() {
  return nb::cast<bool>(bound->module.attr("is_autocast_enabled")("cuda"));
}

bool may_overlap(nb::handle tensor, nb::handle others, int depth) {
  if (depth > 0 && (nb::isinstance<nb::tuple>(others) || nb::isinstance<nb::list>(others))) {
    for (const nb::handle other : others) {  // NOLINT(readability-use-anyofallof)
      if (may_overlap(tensor, other, depth - 1)) return true;
    }
    return false;
  }
  if (!is_tensor(others)) return false;
  const std::optional<TensorView> a = ordinary_view_of(tensor);
  const std::optional<TensorView> b = ordinary_view_of(others);
  return !a || !b || (address_of(*a) < end_of(*b) && address_of(*b) < end_of(*a));
}

DType dtype_of(const Argument& argument) {
  for (std::size_t i = 1; i < bound->dtypes.size(); ++i) {
    if (bound->dtypes[i].is(argument.object)) return static_cast<DType>(i);
  }
  argument.refuse(ErrorCode::invalid_attribute, "is ", nb::repr(argument.object).c_str(),
                  ", which no operator takes");
}

nb::object allocate(const Argument& argument, const TensorDesc& desc, void*& data) {
  const std::size_t bytes = cpu_bytes(desc);
  if (bytes < kLargeBytes) return allocate_fresh(argument, desc, data);
  const nb::object storage = find_free_storage(bytes);
  nb::object tensor;
  if (storage.is_none()) {
    tensor = allocate_fresh(argument, desc, data);
  } else {
    tensor = empty({desc.dtype, {0}})
                 .attr("set_")(storage, 0, tuple_of(desc.shape), tuple_of(strides_of(desc)));
    data = view_of({argument.op, argument.name, tensor}).data;
  }
  keep_storage(tensor.attr("untyped_storage")(), bytes);
  return tensor;
}

nb::object allocate_fresh(const Argument& argument, const TensorDesc& desc, void*& data) {
  nb::object tensor = empty(desc);
  data = view_of({argument.op, argument.name, tensor}).data;
  if (std::size_t bytes = cpu_bytes(desc); bytes >= kLargeBytes) {
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    void* first = data;
    if (std::align(kHugePage, kHugePage, first, bytes) != nullptr)
      madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  return tensor;
}

void bump_versions(std::span<const nb::handle> tensors) {
  nb::list written;
  for (const nb::handle tensor : tensors) {
    if (!tensor.is_none()) written.append(tensor);
  }
  bound->increment_version(written);
}

void* current_stream(Device device) {
  void* stream = nullptr;
  if (bound->exchange->current_stream(nb::device::cuda::value, device.index, &stream) != 0)
    throw nb::python_error();
  return stream;
}

ThreadPool* pool() { return bound->pool; }

}  // namespace normfuse::python::torch
