// What a compiled graph tells about itself, as read-only objects.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "graphs.h"

namespace normfuse::python {
namespace {

nb::list list_of(const std::vector<Source>& sources) {
  nb::list list;
  for (const auto& [node, output] : sources)
    list.append(node.empty() ? nb::none() : nb::object(nb::make_tuple(node, output)));
  return list;
}

nb::object shape_of(const TensorDesc& desc) {
  if (desc.shape == Dims{kUnknownRank}) return nb::none();
  nb::list lengths;
  for (const std::int64_t length : desc.shape)
    lengths.append(length == kUnknownLength ? nb::none() : nb::object(nb::int_(length)));
  return nb::tuple(lengths);
}

nb::tuple fields_of(const TensorDesc& desc) {
  return nb::make_tuple(text_of(desc.dtype), shape_of(desc), text_of(desc.format));
}

nb::dict outputs_of(const ScheduledNode& node) {
  nb::dict outputs;
  for (const auto& [name, desc] : node.outputs) {
    if (desc.dtype != DType::none) outputs[name.c_str()] = nb::cast(desc, nb::rv_policy::copy);
  }
  return outputs;
}

// Gives the class a repr that lists those of its properties.
template <class T>
nb::class_<T> record(nb::module_& module, const char* name, std::vector<const char*> shown) {
  nb::class_<T> type(module, name);
  type.attr("__module__") = "normfuse";
  return type.def("__repr__", [name, shown = std::move(shown)](nb::handle self) {
    std::vector<std::string> fields;
    fields.reserve(shown.size());
    for (const char* field : shown)
      fields.push_back(concat(field, "=", nb::repr(nb::getattr(self, field)).c_str()));
    return concat(name, "(", join(fields, ", "), ")");
  });
}

}  // namespace

void define_schedules(nb::module_& module) {
  record<TensorDesc>(module, "TensorDesc", {"dtype", "shape", "format"})
      .def(
          "__eq__",
          [](const TensorDesc& a, const TensorDesc& b) { return fields_of(a).equal(fields_of(b)); },
          nb::is_operator())
      .def("__hash__", [](const TensorDesc& desc) { return nb::hash(fields_of(desc)); })
      .def_prop_ro("dtype", [](const TensorDesc& desc) { return text_of(desc.dtype); })
      .def_prop_ro("shape", shape_of)
      .def_prop_ro("format", [](const TensorDesc& desc) { return text_of(desc.format); });
  record<Rewrite>(module, "Rewrite", {"pass_name", "is_applied", "nodes", "text"})
      .def_prop_ro("pass_name", [](const Rewrite& rewrite) { return text_of(rewrite.pass); })
      .def_ro("is_applied", &Rewrite::is_applied)
      .def_ro("nodes", &Rewrite::nodes)
      .def_ro("text", &Rewrite::text);
  record<ScheduledNode>(module, "ScheduledNode", {"name", "op", "inputs", "absorbed"})
      .def_ro("name", &ScheduledNode::name)
      .def_ro("op", &ScheduledNode::op)
      .def_ro("absorbed", &ScheduledNode::absorbed)
      .def_prop_ro("inputs", [](const ScheduledNode& node) { return list_of(node.inputs); })
      .def_prop_ro("outputs", outputs_of)
      .def_ro("seconds", &ScheduledNode::seconds);
  record<Schedule>(module, "Schedule", {"nodes", "outputs", "rewrites"})
      .def_ro("nodes", &Schedule::nodes)
      .def_prop_ro("outputs", [](const Schedule& schedule) { return list_of(schedule.outputs); })
      .def_ro("output_descs", &Schedule::output_descs)
      .def_ro("rewrites", &Schedule::rewrites)
      .def_ro("intermediate_bytes", &Schedule::intermediate_bytes)
      .def_ro("workspace_size", &Schedule::workspace_size)
      .def_ro("seconds", &Schedule::seconds)
      .def_ro("cast_share", &Schedule::cast_share)
      .def("__str__", nb::overload_cast<const Schedule&>(to_string))
      .def("to_dot", nb::overload_cast<const Schedule&>(to_dot));
  record<Profile>(module, "Profile", {"before", "after", "advice"})
      .def_ro("before", &Profile::before)
      .def_ro("after", &Profile::after)
      .def_ro("advice", &Profile::advice)
      .def("__str__", nb::overload_cast<const Profile&>(to_string))
      .def("to_dot", nb::overload_cast<const Profile&>(to_dot))
      .def("to_chrome_trace", to_chrome_trace);
}

}  // namespace normfuse::python
