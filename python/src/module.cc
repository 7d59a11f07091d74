#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "command_line.h"
#include "graphs.h"
#include "module_kernel.h"
#include "numpy_arrays.h"
#include "operator.h"
#include "pins.h"
#include "torch_storages.h"
#include "torch_tensors.h"

namespace normfuse::python {
namespace {

PyObject* exception_for(ErrorCode code) {
  if (code == ErrorCode::invalid_dtype || code == ErrorCode::missing_argument)
    return PyExc_TypeError;
  if (code == ErrorCode::device_failure) return PyExc_RuntimeError;
  return code == ErrorCode::out_of_memory ? PyExc_MemoryError : PyExc_ValueError;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    // A message may quote an environment variable, which need not be UTF-8.
    PyErr_Format(exception_for(error.code()), "%s", error.what());
  }
}

// As bytes, since a path need not be UTF-8.
int run_command_line(const std::vector<nb::bytes>& given) {
  std::vector<std::string> arguments;
  arguments.reserve(given.size());
  for (const nb::bytes& argument : given) arguments.emplace_back(argument.c_str(), argument.size());
  return cli::run_command_line(arguments);
}

std::vector<std::string> name_devices() {
  std::vector<std::string> names;
  for (const Device device : devices())
    names.push_back(device == Device() ? "cpu" : text_of(device));
  return names;
}

void define(nb::module_& module) {
  numpy::load();
  // The operators last as long as PyTorch's dispatcher, which outlives the interpreter.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = NORMFUSE_VERSION_TEXT;
  nb::class_<Operator>(module, "Operator")
      .def(nb::init<std::string, std::vector<std::string>, const std::vector<Operator::Attribute>&,
                    const std::vector<Operator::Output>&, std::size_t, nb::object>())
      .def("call", &Operator::call, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none())
      .def("has_plain_tensors", &Operator::has_plain_tensors)
      .def("call_as_kernel", &Operator::call_as_kernel, nb::arg("arguments"),
           nb::arg("skipped") = 0)
      .def("call_as_overload", &Operator::call_as_overload);
  nb::class_<ModuleKernel>(module, "ModuleKernel")
      .def(nb::init<std::string, const nb::dict&, std::string, const std::vector<std::int64_t>&,
                    const std::vector<std::vector<nb::object>>&, std::string_view>())
      .def("call", &ModuleKernel::call)
      .def("turn_each", &ModuleKernel::turn_each)
      .def("objection", &ModuleKernel::objection)
      .def("run", &ModuleKernel::run);
  nb::class_<Pins>(module, "Pins")
      .def(nb::init<const nb::tuple&>())
      .def("hold", &Pins::hold, nb::arg().none());
  define_schedules(module);
  define_graphs(module);
  module.def("operators", operators);
  module.def("manifest", manifest);
  module.def("may_overlap", [](nb::handle tensor, nb::handle others) {
    return torch::may_overlap(tensor, others, 2);
  });
  module.def("bind_torch", torch::bind);
  module.def("run_command_line", run_command_line);
  module.def("set_num_threads", set_num_threads);
  module.def("get_num_threads", get_num_threads);
  module.def("release_memory", [] { return release_memory() + torch::release_storages(); });
  module.def("targets", targets);
  module.def("devices", name_devices);
}

}  // namespace
}  // namespace normfuse::python

NB_MODULE(_core, module) { normfuse::python::define(module); }
