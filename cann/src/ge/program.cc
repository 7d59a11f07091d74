#include "ge/program.h"

#include <algorithm>
#include <utility>

#include "ge/checks.h"
#include "ge/descs.h"
#include "ge/status.h"

namespace normfuse::cann {
namespace {

template <class Item>
const Item& remember(std::deque<Item>& items, Item item, std::size_t most) {
  items.push_front(std::move(item));
  if (items.size() > most) items.pop_back();
  return items.front();
}

}  // namespace

Program::Program(const ge::Graph& graph, const Settings& settings, CompileOptions options)
    : graph_(translate(graph, settings.rounding)),
      product_(settings.product),
      options_(std::move(options)) {
  std::vector<TensorDesc> declared;
  for (const Translation::Feed& feed : graph_.feeds) {
    if (feed.desc.dtype == DType::none) return;
    declared.push_back(feed.desc);
  }
  variant_for(declared);
}

Program::Variant Program::variant_for(const std::vector<TensorDesc>& declared) {
  const auto known = std::ranges::find(variants_, declared, &Variant::declared);
  if (known != variants_.end()) return *known;

  Graph graph = graph_.body;
  for (std::size_t i = 0; i < declared.size(); ++i) graph.input(graph_.feeds[i].name, declared[i]);
  const CompiledGraph optimised(graph, options_);
  for (const Source& output : graph_.described_outputs) graph.output(output);
  const CompiledGraph written(graph, {.skip = passes(), .max_plans = 1});
  if (!graph_.claims.empty()) check_claims(graph_, written.schedule());
  return remember(variants_, {declared, written, optimised}, options_.max_plans);
}

CompiledGraph Program::graph_for(const std::vector<TensorDesc>& feeds) {
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find(accepted_, feeds, &Accepted::feeds);
  if (known != accepted_.end()) return known->graph;

  std::vector<TensorDesc> declared;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    TensorDesc& desc = declared.emplace_back(graph_.feeds[i].desc);
    if (desc.dtype != DType::none) continue;
    desc.dtype = feeds[i].dtype;
    desc.format = feeds[i].format;
  }
  const Variant variant = variant_for(declared);
  const Schedule written = variant.written.schedule(feeds);
  check_claims(graph_, written);
  check_product(graph_, written, product_);
  return remember(accepted_, {feeds, variant.optimised}, options_.max_plans).graph;
}

std::vector<ge::Tensor> Program::run(const std::vector<ge::Tensor>& inputs) {
  if (inputs.size() != graph_.feeds.size()) {
    fail(ErrorCode::invalid_argument, "inputs has ", inputs.size(), " tensors, but the graph has ",
         graph_.feeds.size(), " Data");
  }
  std::vector<ConstTensorView> feeds;
  std::vector<TensorDesc> descs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    feeds.push_back(
        concerning(node_text(graph_.feeds[i].name), [&] { return view_of(inputs[i]); }));
    descs.push_back(feeds.back().desc);
  }
  std::vector<ge::Tensor> outputs;
  for (Tensor& result : graph_for(descs).run(feeds)) {
    outputs.push_back(to_ge_tensor(std::move(result), graph_.result_labels[outputs.size()]));
  }
  return outputs;
}

}  // namespace normfuse::cann
