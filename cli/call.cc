#include "call.h"

#include <algorithm>
#include <array>
#include <utility>

#include "normfuse/elementwise.h"
#include "support/limits.h"

namespace normfuse::cli {
namespace {

template <class Read>
auto read_option(const char* option, const std::string& typed, const Read& read) {
  return concerning(option, [&] { return read(typed); });
}

int read_threads(std::string_view typed) {
  const std::int64_t count = read_integer(typed);
  if (count < 1 || count > kMaxThreads) refuse("it is ", count, ", but must be 1 to ", kMaxThreads);
  return static_cast<int>(count);
}

// For a port that follows the leading input's shape in some way.
Dims shape_for(const Manifest::Port& port, Dims shape) {
  if (shape.empty()) return shape;
  if (port.shape_rule == "one_per_row") shape[shape.size() - 1] = 1;
  const bool is_row = port.shape_rule == "trailing_axes" || port.shape_rule == "row_or_whole" ||
                      port.name == "smooth" || port.name == "fixed_scale" ||
                      port.name == "zero_point";
  return is_row ? Dims{shape[shape.size() - 1]} : shape;
}

// Optional weights are, but for the beta of an RMS norm, which few have.
bool is_made_from_shape(const Manifest& op, const Manifest::Port& port) {
  if (port.name == "beta" && op.name.find("RmsNorm") != std::string::npos) return false;
  return !port.is_optional || port.shape_rule == "trailing_axes";
}

bool is_activation(const Manifest::Port& port) {
  return port.name == "x" || port.name == "x1" || port.name == "x2" || port.name == "gate";
}

// A statistic stays float32 whatever the activations are.
DType dtype_for(const Manifest::Port& port, DType wanted) {
  const auto is_float32 = [](DType dtype) { return dtype == DType::float32; };
  return !port.dtypes.empty() && std::ranges::all_of(port.dtypes, is_float32) ? DType::float32
                                                                              : wanted;
}

}  // namespace

std::vector<Case> cases_of(const Request& request) {
  if (request.shapes.empty() && !request.dtypes.empty())
    refuse("--dtype is for the random inputs of --shape; for a cast's result write dtype=...");
  std::vector<Case> cases(1);
  const auto vary = [&](const char* option, const Names& all_typed, auto member, const auto& read) {
    if (all_typed.empty()) return;
    for (const Case& base : std::exchange(cases, {})) {
      for (const std::string& typed : all_typed) {
        for (const auto& value : read_option(option, typed, read))
          cases.emplace_back(base).*member = value;
      }
    }
  };
  vary("--threads", request.threads, &Case::threads,
       [](const auto& typed) { return std::array{read_threads(typed)}; });
  vary("--dtype", request.dtypes, &Case::dtype,
       [](const auto& typed) { return std::array{read_dtype(typed)}; });
  vary("--shape", request.shapes, &Case::shape, read_sweep);
  return cases;
}

Case only_case(const Request& request) {
  const std::vector<Case> cases = cases_of(request);
  if (cases.size() > 1) refuse("only bench takes several shapes, dtypes or thread counts");
  return cases.front();
}

Call::Call(const Request& request, const Case& of, Purpose purpose) : op(request.op) {
  read_arguments(request.arguments, purpose);
  if (request.float64_as)
    float64_as_ = read_option("--float64-as", *request.float64_as, read_dtype);
  if (float64_as_ && !is_float_type(*float64_as_))
    refuse("--float64-as is ", *float64_as_, ", but must be float32, float16 or bfloat16");
  const auto seed =
      static_cast<std::uint64_t>(read_option("--seed", request.seed.value_or("0"), read_integer));
  const DataKind data_kind =
      read_option("--data", request.data.value_or("uniform"), read_data_kind);
  for (const Manifest::Attribute& attribute : op.attributes) {
    if (const std::string* typed = find(attribute.name))
      attributes.emplace_back(attribute.name,
                              concerning(attribute.name, [&] { return attribute.read(*typed); }));
  }
  for (const Manifest::Port& port : op.inputs) {
    inputs.push_back(concerning(port.name, [&] {
      return read_input(port, request, of,
                        {.name = port.name,
                         .seed = seed,
                         .needs_data = purpose != Purpose::planning,
                         .data_kind = is_activation(port) ? data_kind : DataKind::uniform});
    }));
  }
  if (request.seed && !has_random_input_) refuse("--seed is given, but no input is random");
  if (request.data && !has_random_activation_)
    refuse("--data is given, but no activation is random");
  if (request.inputs && !has_found_input_)
    refuse(*request.inputs, ": it has no input of ", op.name, " to add; they go by names such as ",
           op.inputs[0].name);
  if (of.shape && !has_made_input_)
    refuse("--shape is given, but so is every input that it would make");
  if (const Dims& lead = inputs[0].view.desc.shape;
      of.shape && *of.shape != lead && find(op.inputs[0].name + ".shape") == nullptr)
    refuse("--shape is ", *of.shape, ", but ", op.inputs[0].name, " has ", lead);
  if (purpose != Purpose::checking) check_conversion_was_used();
  make_plan(request, of.threads);
  if (purpose != Purpose::planning) check_strided_view();
}

void Call::read_arguments(const Names& arguments, Purpose purpose) {
  Names known;
  for (const Manifest::Port& port : op.inputs) known.push_back(port.name);
  for (const Manifest::Attribute& attribute : op.attributes) known.push_back(attribute.name);
  Names properties;
  for (const Manifest::Port& port : op.inputs) {
    for (const char* property : {".format", ".shape", ".pitch", ".offset"})
      properties.push_back(port.name + property);
  }
  for (std::size_t i = 0; purpose == Purpose::checking && i < op.outputs.size(); ++i) {
    known.push_back(op.outputs[i].name);
    for (const char* property : {".tolerance", ".pitch", ".offset"})
      properties.push_back(op.outputs[i].name + property);
  }
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    if (equals == std::string::npos)
      refuse(excerpt(argument), " must be NAME=VALUE, with no spaces, as in ", known.front(),
             "=a.npy");
    const std::string name = argument.substr(0, equals);
    const Names& choices = name.find('.') == std::string::npos ? known : properties;
    if (std::ranges::count(choices, name) == 0) {
      const bool is_output = std::ranges::count(op.outputs, name, &Manifest::Port::name) == 1;
      refuse(op.name, " has no argument ", excerpt(name),
             is_output ? "; that is an output, which only check takes" : suggest(name, choices));
    }
    if (!typed_.emplace(name, argument.substr(equals + 1)).second) refuse(name, " is given twice");
  }
}

Operand Call::load(const std::string& source, SourceContext context) {
  for (const auto& [property, member] :
       {std::pair(".pitch", &RawLayout::pitch), {".offset", &RawLayout::offset}}) {
    if (const std::string* typed = find(context.name + property))
      context.raw_layout.*member = read_option(property + 1, *typed, read_integer);
  }
  context.shared_files = &shared_files;
  return cli::load(source, context);
}

Operand Call::read_input(const Manifest::Port& port, const Request& request, const Case& of,
                         SourceContext context) {
  if (request.inputs && find(port.name) == nullptr) {
    if (const auto found = find_in(*request.inputs, port.name))
      has_found_input_ = typed_.emplace(port.name, *found).second;
  }
  const std::string* source = find(port.name);
  const std::string* format = find(port.name + ".format");
  const std::string* shape = find(port.name + ".shape");
  const bool has_layout =
      find(port.name + ".pitch") != nullptr || find(port.name + ".offset") != nullptr;
  const TensorDesc from_shape{dtype_for(port, of.dtype),
                              shape_for(port, of.shape.value_or(Dims()))};
  // Random inputs beside those of --inputs would hide a file that is missing.
  const bool is_made = source == nullptr && of.shape && is_made_from_shape(op, port) &&
                       !request.inputs && !has_layout;
  if (is_made || (source != nullptr && is_random(*source))) {
    has_random_input_ = true;
    has_random_activation_ |= is_activation(port);
  }
  has_made_input_ |= is_made || request.inputs;
  Operand operand;
  if (source != nullptr) {
    // The default dtype is no guess to make about a file.
    if (!request.dtypes.empty()) context.raw_desc = from_shape;
    operand = convert(load(*source, context), dtype_for(port, float64_as_.value_or(DType::none)));
    has_made_input_ |= context.raw_desc && source->ends_with(".bin");
  } else if (is_made) {
    operand = random_operand(from_shape, context);
    // No forward call gives a negative one.
    constexpr float kTwo = 2;
    if (port.name == "rstd" && context.needs_data)
      operand = Operand(add(operand.view, {&kTwo, {DType::float32}}));
  } else if (!port.is_optional || format != nullptr || shape != nullptr || has_layout) {
    refuse("it is missing; give ", port.name, "=FILE",
           request.inputs ? concat(", since ", *request.inputs, " lacks it")
                          : ", or --shape for random inputs");
  }

  // A shape of its own counts in row-major order.
  if ((shape != nullptr || op.name == "LayerNormWithStride") &&
      !operand.view.desc.strides.empty()) {
    if (context.needs_data) operand = Operand(operand.copy());
    operand.view.desc.strides = {};
  }
  buffers.push_back(operand);
  if (shape != nullptr) {
    operand.view.desc.shape = read_shape(*shape);
    const Dims& had = buffers.back().view.desc.shape;
    const Dims& has = operand.view.desc.shape;
    const auto bytes = [](const Dims& dims) {
      return bytes_needed(std::vector<std::uint64_t>(dims.begin(), dims.end()), DType::uint8);
    };
    const bool is_strided_view = op.name == "LayerNormWithStride" && buffers.size() == 1;
    if (!is_strided_view && bytes(has) != bytes(had))
      refuse("its shape is ", had, ", which cannot become ", has);
  }
  if (format != nullptr) operand.view.desc.format = read_enum(*format, Format::nc1hwc0);
  return operand;
}

void Call::make_plan(const Request& request, int threads) {
  PlanOptions options{.threads = threads};
  if (threads != 0) set_num_threads(threads);
  if (request.tiling)
    options.mode =
        concerning("--tiling", [&] { return read_enum(*request.tiling, TilingMode::multi_n); });
  if (request.product)
    options.product =
        concerning("--product", [&] { return read_enum(*request.product, Product::kirin9030); });
  std::vector<TensorDesc> descs;
  descs.reserve(inputs.size());
  for (const Operand& input : inputs) descs.push_back(input.view.desc);
  try {
    plan_.emplace(op.name, descs, ListView<TensorDesc>(), attributes, options);
  } catch (const Error& error) {
    for (std::size_t i = 0; error.code() == ErrorCode::invalid_dtype && i < descs.size(); ++i) {
      const std::string* source = find(op.inputs[i].name);
      if (descs[i].dtype == DType::float64 && source != nullptr)
        refuse(error.what(), ". ", op.inputs[i].name, " is from ", *source, kFloat64Hint);
    }
    throw;
  }
}

// The one operator that reads beyond an input's shape. The library cannot know where x's file ends.
void Call::check_strided_view() const {
  if (op.name != "LayerNormWithStride" || count_elements(inputs[0].view.desc.shape) == 0) return;
  const Dims& shape = inputs[0].view.desc.shape;
  const auto* strides = static_cast<const std::int32_t*>(inputs[3].view.data);
  const std::int32_t offset = *static_cast<const std::int32_t*>(inputs[4].view.data);
  double last = offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] <= 0 || offset < 0)
      refuse(op.name, ": xStrides must be above 0, and xOffset at least 0");
    last += static_cast<double>(shape[axis] - 1) * strides[axis];
  }
  const std::int64_t count = count_elements(buffers[0].view.desc.shape);
  if (last >= static_cast<double>(count)) {
    refuse(op.name, ": the view ", shape, " reaches element ", last, ", but x has ", count,
           "; x is the whole buffer, and x.shape=... the view's shape");
  }
}

const std::string* Call::find(const std::string& name) const {
  const auto found = typed_.find(name);
  return found != typed_.end() ? &found->second : nullptr;
}

Operand Call::convert(Operand operand, DType dtype) {
  TensorDesc& desc = operand.view.desc;
  if (!float64_as_ || desc.dtype != DType::float64) return operand;
  has_converted_ = true;
  if (operand.view.data != nullptr) return Operand(cast(operand.view, dtype));
  desc = {dtype, desc.shape};
  return operand;
}

void Call::check_conversion_was_used() const {
  if (float64_as_ && !has_converted_) refuse("--float64-as is given, but no tensor is float64");
}

std::vector<ConstTensorView> Call::input_views() const {
  std::vector<ConstTensorView> views(inputs.size());
  std::ranges::transform(inputs, views.begin(), &Operand::view);
  return views;
}

std::vector<Tensor> Call::make_outputs() const {
  std::vector<Tensor> outputs;
  for (const TensorDesc& desc : plan().outputs())
    outputs.push_back(size_of(desc.dtype) == 0 ? Tensor()
                                               : Tensor(desc.dtype, desc.shape, desc.format));
  return outputs;
}

std::function<void()> Call::runner(std::vector<Tensor>& outputs) const {
  std::vector<const void*> in(inputs.size());
  std::vector<void*> out(outputs.size());
  std::ranges::transform(inputs, in.begin(), [](const Operand& input) { return input.view.data; });
  std::ranges::transform(outputs, out.begin(), [](Tensor& output) { return output.data(); });
  return [this, in, out, workspace = std::vector<std::byte>(plan().workspace_size())]() mutable {
    plan().run(in, out, {.workspace = workspace});
  };
}

}  // namespace normfuse::cli
