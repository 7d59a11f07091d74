#include "support/graphs.h"

#include <cstring>

#include "support/dtypes.h"

namespace normfuse::test {
namespace {

bool is_nan(DType dtype, std::uint64_t bits) {
  if (dtype == DType::float16) return (bits & 0x7FFF) > 0x7C00;
  if (dtype == DType::bfloat16) return (bits & 0x7FFF) > 0x7F80;
  if (dtype == DType::float32) return (bits & 0x7FFFFFFF) > 0x7F800000;
  if (is_float8(dtype)) return (bits & 0x7F) > (dtype == DType::float8_e5m2 ? 0x7C : 0x7E);
  return dtype == DType::float64 && (bits << 1) > (0x7FFULL << 53);
}

Names output_names(const std::string& op) {
  if (op == "RmsNorm") return {"y", "rstd"};
  if (op == "LayerNorm") return {"y", "mean", "rstd"};
  if (op == "AddRmsNorm") return {"y", "rstd", "x"};
  if (op == "Quantize") return {"q", "scale"};
  return {"y"};
}

}  // namespace

Results results_of(const std::vector<Tensor>& tensors) {
  Results results;
  for (const Tensor& tensor : tensors) {
    auto& result = results.emplace_back(tensor.shape().begin(), tensor.shape().end());
    result.push_back(static_cast<int>(tensor.dtype()));
    result.push_back(static_cast<int>(tensor.desc().format));
    const std::size_t size = size_of(tensor.dtype());
    for (std::size_t at = 0; at < tensor.size_bytes(); at += size) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(tensor.data()) + at, size);
      result.push_back(is_nan(tensor.dtype(), bits) ? ~0ULL : bits);
    }
  }
  return results;
}

std::string Scene::input(const std::string& name, const GuardedTensor& feed,
                         const std::optional<Dims>& declared, const InputOptions& options) {
  const TensorDesc& desc = feed.desc();
  graph.input(name, {desc.dtype, declared.value_or(desc.shape), {}, desc.format}, options);
  feeds.push_back(values_[{name, "y"}] = kept_.emplace_back(feed));
  return name;
}

std::string Scene::input(const std::string& name, DType dtype, const Dims& shape) {
  return input(name, random_tensor({dtype, shape}, values_.size()));
}

std::string Scene::constant(const std::string& name, DType dtype, const Dims& shape) {
  values_[{name, "y"}] = kept_.emplace_back(random_tensor({dtype, shape}, values_.size()));
  graph.constant(name, kept_.back());
  return name;
}

std::string Scene::node(const std::string& name, const std::string& op,
                        const std::vector<Source>& inputs, const Attributes& attributes) {
  std::vector<ConstTensorView> views;
  views.reserve(inputs.size());
  for (const Source& source : inputs) views.push_back(value(source));
  std::vector<Tensor> results = call(op, views, attributes);
  for (std::size_t i = 0; i < results.size(); ++i)
    values_[{name, output_names(op).at(i)}] = computed_.emplace_back(std::move(results[i]));
  graph.node(name, op, inputs, attributes);
  return name;
}

std::string Scene::cast(const std::string& name, const Source& x, DType dtype,
                        Attributes attributes) {
  attributes.emplace_back("dtype", dtype);
  return node(name, "Cast", {x}, attributes);
}

void Scene::output(const Source& source) {
  graph.output(source);
  outputs_.push_back(source);
}

ConstTensorView Scene::value(const Source& source) const {
  if (source.node.empty()) return {};
  const std::string first = values_.contains({source.node, "q"}) ? "q" : "y";
  return values_.at({source.node, source.output.empty() ? first : source.output});
}

Results Scene::expected() const {
  std::vector<Tensor> dense;
  dense.reserve(outputs_.size());
  for (const Source& source : outputs_)
    dense.push_back(normfuse::cast(value(source), value(source).desc.dtype));
  return results_of(dense);
}

Results Scene::run(const CompileOptions& options) const {
  return results_of(CompiledGraph(graph, options).run(feeds));
}

Schedule Scene::schedule(const CompileOptions& options) const {
  std::vector<TensorDesc> descs(feeds.size());
  std::ranges::transform(feeds, descs.begin(), &ConstTensorView::desc);
  return CompiledGraph(graph, options).schedule(descs);
}

Names ops_of(const Schedule& schedule) {
  Names ops;
  for (const ScheduledNode& node : schedule.nodes) {
    if (node.op != "Input" && node.op != "Constant") ops.push_back(node.op);
  }
  return ops;
}

CompileOptions only(const std::vector<Pass>& passes, bool allow_precision_change) {
  CompileOptions options{normfuse::passes(), allow_precision_change};
  for (const Pass pass : passes) std::erase(options.skip, pass);
  return options;
}

void expect_rewrite(const Scene& scene, Pass pass, const Names& ops) {
  const Schedule schedule = scene.schedule(only({pass}));
  SCOPED_TRACE(to_string(schedule));
  EXPECT_EQ(ops_of(schedule), ops);
  EXPECT_THAT(to_string(schedule), testing::HasSubstr("applied " + std::string(name_of(pass))));
  for (const CompileOptions& options : {only({pass}), {.skip = {pass}}, {}, only({})})
    EXPECT_TRUE(scene.run(options) == scene.expected()) << to_string(scene.schedule(options));
  for (const Rewrite& rewrite : scene.schedule({.skip = {pass}}).rewrites)
    EXPECT_NE(rewrite.pass, pass);
}

void expect_refusal(const Scene& scene, Pass pass, const std::string& reason,
                    bool allow_precision_change) {
  const Schedule schedule = scene.schedule(only({pass}, allow_precision_change));
  SCOPED_TRACE(to_string(schedule));
  EXPECT_EQ(ops_of(schedule), ops_of(scene.schedule(only({}))));
  EXPECT_THAT(schedule.rewrites, testing::Each(testing::Field(&Rewrite::is_applied, false)));
  EXPECT_THAT(schedule.rewrites,
              testing::Contains(testing::Field(&Rewrite::text, testing::HasSubstr(reason))));
  EXPECT_TRUE(scene.run() == scene.expected());
}

}  // namespace normfuse::test
