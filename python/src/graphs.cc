// Building, compiling and running graphs.
#include "graphs.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "arrays.h"
#include "gil.h"
#include "torch_tensors.h"

namespace normfuse::python {
namespace {

using Pair = std::pair<std::string, std::string>;

// No array has a format of its own, so it gets the declared one.
struct Slot {
  std::string title;
  Format format;
};

template <class Enum>
Enum named(const std::string& owner, const std::string& name, const std::vector<Enum>& choices) {
  const auto found = std::ranges::find(choices, name, text_of<Enum>);
  if (found == choices.end())
    fail(ErrorCode::invalid_argument, owner, " is \"", name, "\", but must be ", join(choices));
  return *found;
}

Format format_named(const std::string& title, const std::string& name) {
  return named(title + ": format", name, std::vector(kFormats.begin(), kFormats.end()));
}

class GraphBuilder {
 public:
  void input(const std::string& name, const std::string& dtype,
             const std::vector<std::int64_t>& shape, const std::string& format,
             std::optional<std::pair<std::int64_t, std::int64_t>> range) {
    const std::string title = concat("input \"", name, "\"");
    if (shape.size() > kMaxRank)
      fail(ErrorCode::invalid_shape, title, ": its rank is ", shape.size(), ", but the most is ",
           kMaxRank);
    const std::vector dtypes(kAllDTypes.begin(), kAllDTypes.end());
    const TensorDesc desc{
        named(title + ": dtype", dtype, dtypes), shape, {}, format_named(title, format)};
    InputOptions options;
    if (range) options.range = {range->first, range->second};
    inputs.push_back({title, desc.format});
    try {
      graph.input(name, desc, options);
    } catch (...) {
      inputs.pop_back();
      throw;
    }
  }

  void constant(const std::string& name, nb::handle array, const std::string& format) {
    const std::string title = concat("constant \"", name, "\"");
    Loans loans;
    TensorView view = loans.borrow({title, "it", array}, is_torch_tensor(array));
    view.desc.format = format_named(title, format);
    graph.constant(name, view);
  }

  void node(const std::string& name, const std::string& op, const std::vector<Pair>& from,
            const nb::dict& given) {
    const std::string title = concat("node \"", name, "\"");
    if (op == "LayerNormWithStride") {
      fail(ErrorCode::unsupported, title, ": ", op,
           " would read outside its array; use LayerNorm on a slice");
    }
    std::vector<Source> sources;
    sources.reserve(from.size());
    for (const auto& [source, output] : from) sources.emplace_back(source, output);
    Attributes attributes;
    for (const auto [key, value] : given) {
      const auto attribute = nb::cast<std::string>(key);
      attributes.emplace_back(attribute, attribute_value({title, attribute, value}));
    }
    graph.node(name, op, sources, attributes);
  }

  Graph graph;
  std::vector<Slot> inputs;
};

// The arguments of one run.
class Borrowed {
 public:
  Borrowed(const std::vector<Slot>& inputs, const nb::tuple& arrays, const nb::tuple& out)
      : is_torch(std::any_of(arrays.begin(), arrays.end(), is_torch_tensor) ||
                 std::any_of(out.begin(), out.end(), is_torch_tensor)) {
    const std::vector<TensorView> views = borrow(inputs, arrays, "the feed", /*are_written=*/false);
    feeds.assign(views.begin(), views.end());
  }

  // The library counts them.
  std::vector<TensorView> borrow(const std::vector<Slot>& slots, const nb::tuple& arrays,
                                 std::string_view name, bool are_written) {
    std::vector<TensorView> views(arrays.size());
    for (std::size_t i = 0; i < std::min(slots.size(), arrays.size()); ++i) {
      const Argument argument{slots[i].title, name, arrays[i], are_written};
      if (is_torch && !is_torch_tensor(argument.object))
        argument.refuse_type("a PyTorch tensor, as the others are");
      views[i] = loans_.borrow(argument, is_torch);
      views[i].desc.format = slots[i].format;
    }
    return views;
  }

  ThreadPool* pool() const { return is_torch ? torch::pool() : nullptr; }

  bool is_torch;
  std::vector<ConstTensorView> feeds;

 private:
  Loans loans_;
};

template <class Body>
auto without_gil(const Body& body) {
  const WithoutGil unlocked;
  return body();
}

class Runner {
 public:
  Runner(const GraphBuilder& builder, const std::vector<std::string>& skip,
         bool allow_precision_change, std::size_t max_plans)
      : compiled_(builder.graph, options_of(skip, allow_precision_change, max_plans)),
        inputs_(builder.inputs) {}

  nb::tuple run(const nb::tuple& arrays) const {
    const Borrowed borrowed(inputs_, arrays, nb::tuple());
    if (borrowed.is_torch) return run_into_new_tensors(borrowed);
    std::vector<Tensor> outputs =
        without_gil([&] { return compiled_.run(borrowed.feeds, {.pool = borrowed.pool()}); });
    const nb::object model = arrays.empty() ? nb::none() : nb::object(arrays[0]);
    nb::list results;
    for (Tensor& output : outputs) results.append(wrap_like(model, std::move(output)));
    return nb::tuple(results);
  }

  void run_into(const nb::tuple& arrays, const nb::tuple& out) {
    if (outputs_.empty()) {
      std::vector<Slot> slots;
      for (const TensorDesc& desc : compiled_.schedule().output_descs)
        slots.push_back({concat("output ", slots.size()), desc.format});
      outputs_ = std::move(slots);
    }
    Borrowed borrowed(inputs_, arrays, out);
    const std::vector<TensorView> views =
        borrowed.borrow(outputs_, out, "it", /*are_written=*/true);
    without_gil([&] { compiled_.run_into(borrowed.feeds, views, {.pool = borrowed.pool()}); });
    if (borrowed.is_torch) torch::bump_versions(std::vector<nb::handle>(out.begin(), out.end()));
  }

  Schedule schedule(const std::optional<nb::tuple>& arrays) const {
    if (!arrays) return compiled_.schedule();
    const Borrowed borrowed(inputs_, *arrays, nb::tuple());
    std::vector<TensorDesc> descs(borrowed.feeds.size());
    std::ranges::transform(borrowed.feeds, descs.begin(), &ConstTensorView::desc);
    return compiled_.schedule(descs);
  }

  Profile profile(const nb::tuple& arrays, int runs) const {
    const Borrowed borrowed(inputs_, arrays, nb::tuple());
    return without_gil([&] { return compiled_.profile(borrowed.feeds, {runs, borrowed.pool()}); });
  }

 private:
  // PyTorch can resize only the memory that it has allocated.
  nb::tuple run_into_new_tensors(const Borrowed& borrowed) const {
    const Context context{.pool = borrowed.pool()};
    nb::list results;
    std::vector<TensorView> views;
    for (const TensorDesc& desc : compiled_.infer(borrowed.feeds, context)) {
      void* data = nullptr;
      results.append(torch::allocate({"Graph", "an output", {}}, desc, data));
      views.push_back({data, desc});
    }
    without_gil([&] { compiled_.run_into(borrowed.feeds, views, context); });
    return nb::tuple(results);
  }

  static CompileOptions options_of(const std::vector<std::string>& skip,
                                   bool allow_precision_change, std::size_t max_plans) {
    CompileOptions options{{}, allow_precision_change, max_plans};
    for (const std::string& name : skip)
      options.skip.push_back(named("Graph: a pass to skip", name, passes()));
    return options;
  }

  CompiledGraph compiled_;
  std::vector<Slot> inputs_;
  /// Filled when first needed, under the GIL.
  std::vector<Slot> outputs_;
};

}  // namespace

void define_graphs(nb::module_& module) {
  nb::class_<GraphBuilder>(module, "GraphBuilder")
      .def(nb::init<>())
      .def("copy", [](const GraphBuilder& builder) { return builder; })
      .def("input", &GraphBuilder::input, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("constant", &GraphBuilder::constant, nb::arg(), nb::arg().none(), nb::arg())
      .def("node", &GraphBuilder::node)
      .def("output", [](GraphBuilder& builder, const Pair& source) {
        builder.graph.output({source.first, source.second});
      });
  nb::class_<Runner>(module, "GraphRunner")
      .def(nb::init<const GraphBuilder&, const std::vector<std::string>&, bool, std::size_t>())
      .def("run", &Runner::run)
      .def("run_into", &Runner::run_into)
      .def("schedule", &Runner::schedule, nb::arg().none())
      .def("profile", &Runner::profile);
  module.def("passes", [] {
    nb::list names;
    for (const Pass pass : passes()) names.append(text_of(pass));
    return names;
  });
}

}  // namespace normfuse::python
