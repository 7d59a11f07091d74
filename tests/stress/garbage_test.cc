// Garbage through the C++ API ends in a right result or a clean error.
#include "stress/garbage.h"

namespace normfuse::test {
namespace {

struct Attempt {
  Attempt(std::string of, Garbage& garbage) : op(std::move(of)) {
    for (const TensorDesc& desc : garbage.inputs_for(op))
      inputs.push_back(garbage.place(garbage.spoilt(desc)));
    if (op == "Cast") attributes.emplace_back("dtype", static_cast<DType>(garbage.below(12)));
    if (op == "TransData") attributes.emplace_back("format", static_cast<Format>(garbage.below(5)));
    while (garbage.strikes()) {
      const auto* name =
          garbage.one_of<const char*>({"epsilon", "rounding", "gamma_offset", "axes", "dtype",
                                       "mode", "saturate", "alpha", "channels", "c0", "", "\xFF"});
      const AttributeValue number = garbage.number();
      attributes.emplace_back(
          name, garbage.one_of<AttributeValue>({garbage.integer(), number, number, true, "once",
                                                "llama", "odd", "float16", "", std::vector{1, 2}}));
    }
  }

  bool ends_well(const std::function<void()>& run) const {
    try {
      run();
      return true;
    } catch (const Error& error) {
      EXPECT_STRNE(error.what(), "");
      return false;
    }
  }

  void expect_right(const std::vector<ConstTensorView>& outputs) const {
    EXPECT_TRUE(is_right(op, inputs, outputs, attributes));
  }

  std::vector<TensorDesc> descs() const {
    std::vector<TensorDesc> all(inputs.size());
    std::ranges::transform(inputs, all.begin(), &ConstTensorView::desc);
    return all;
  }

  std::string op;
  std::vector<ConstTensorView> inputs;
  Attributes attributes;
};

// LayerNormWithStride reads wherever it is told to, so its garbage goes through ATB, which knows
// where the buffer ends.
std::vector<std::string> operators_to_try() {
  std::vector<std::string> names;
  for (const std::string_view op : operators()) {
    if (op != "LayerNormWithStride" && op.find('_') == std::string_view::npos)
      names.emplace_back(op);
  }
  return names;
}

class GarbageFor : public testing::TestWithParam<std::string> {};

TEST_P(GarbageFor, IntoTheCallersMemory) {
  try_garbage(1500, [](Garbage& garbage) {
    const Attempt attempt(GetParam(), garbage);
    return attempt.ends_well([&] {
      std::vector<TensorView> outputs;
      const Plan inferred(attempt.op, attempt.descs(), {}, attempt.attributes);
      for (const TensorDesc& desc : inferred.outputs())
        outputs.push_back(garbage.place(garbage.spoilt(desc), /*is_output=*/true));
      call_into(attempt.op, attempt.inputs, outputs, attempt.attributes);
      attempt.expect_right({outputs.begin(), outputs.end()});
    });
  });
}

TEST_P(GarbageFor, ThroughAGraph) {
  try_garbage(750, [](Garbage& garbage) {
    const Attempt attempt(GetParam(), garbage);
    return attempt.ends_well([&] {
      Graph graph;
      std::vector<Source> sources;
      std::vector<ConstTensorView> feeds;
      for (const ConstTensorView& input : attempt.inputs) {
        if (input.desc == TensorDesc()) {
          sources.emplace_back();
          continue;
        }
        const std::string& name = sources.emplace_back(std::to_string(sources.size())).node;
        if (garbage.below(3) == 0) {
          graph.constant(name, input);
        } else {
          const Dims shape = garbage.below(2) == 0 ? input.desc.shape : Dims{kUnknownRank};
          graph.input(name, {input.desc.dtype, shape, {}, input.desc.format});
          feeds.push_back(input);
        }
      }
      graph.node("it", attempt.op, sources, attempt.attributes).output("it");
      const std::vector<Tensor> outputs = CompiledGraph(graph).run(feeds);
      attempt.expect_right({outputs[0]});
    });
  });
}

INSTANTIATE_TEST_SUITE_P(Each, GarbageFor, testing::ValuesIn(operators_to_try()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace normfuse::test
