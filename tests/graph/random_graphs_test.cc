// Seeded random graphs, under random sets of passes, against their operators called one by one.
#include <set>

#include "support/graphs.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum DType;

class RandomScene : public Scene {
 public:
  explicit RandomScene(std::mt19937& random) : random_(random) {
    shape_ = pick<Dims>({{2, 3, 2, 40}, {1, 17, 1, 130}, {1, 1, 3, 512}, {2, 0, 1, 8}});
    for (int i = 0; i < 3; ++i) add_input();
    for (int count = 2 + static_cast<int>(random() % 24); count > 0; --count) add_node();
    output(values_.back());
    while (one_in(2)) output(pick(values_));
  }

 private:
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }
  bool one_in(unsigned count) { return random_() % count == 0; }
  std::string next_name() { return "n" + std::to_string(++count_); }
  DType dtype_of(const Source& source) const { return value(source).desc.dtype; }
  DType float_type() {
    return pick<DType>({half_, half_, half_, float32, float32, float16, bfloat16});
  }

  // Mostly the latest, so that patterns form.
  Source recent() { return one_in(3) ? pick(values_) : values_.back(); }
  Source as_float(const Source& source) {
    return std::ranges::count(kFloatTypes, dtype_of(source)) == 1
               ? source
               : cast(next_name(), source, float_type());
  }

  void add_input() {
    const Dims strides = one_in(3) ? random_strides(shape_, random_) : Dims();
    GuardedTensor feed =
        random_tensor({float_type(), shape_, strides}, random_(), pick<double>({1, 1, 300, 1e-6}));
    if (one_in(6)) feed.fill({0.0, -0.0, 1, 65504, -3, 1e-7, pick<double>({INFINITY, NAN, 1e30})});
    values_.emplace_back(
        input(next_name(), feed, pick<Dims>({shape_, {kUnknownRank}, {-1, -1, -1, -1}})));
  }

  Source weights(DType of) {
    const std::string row = constant(next_name(), one_in(2) ? of : half_, {shape_[3]});
    return dtype_of(row) == of && one_in(2) ? row : cast(next_name(), row, float32);
  }

  void add_cast() {
    Attributes how;
    if (one_in(8))
      how.emplace_back("mode", pick<std::string>({"rint", "floor", "ceil", "round", "trunc"}));
    if (one_in(10)) how.emplace_back("saturate", true);
    const DType dtype =
        one_in(8) ? pick<DType>({float64, int32, int16, int8, uint8, boolean}) : float_type();
    if (how.empty() && one_in(10)) {
      values_.emplace_back(cast(next_name(), recent(), pick<DType>({float8_e4m3fn, float8_e5m2})));
      return;
    }
    values_.emplace_back(cast(next_name(), recent(), dtype, how));
  }

  void add_arithmetic() {
    const auto op = pick<std::string>({"Add", "Add", "Add", "Sub", "Mul"});
    Attributes attributes;
    if (op == "Add" && one_in(6)) attributes.emplace_back("alpha", -0.75);
    if (one_in(6)) attributes.emplace_back("dtype", float_type());
    const Source first = as_float(recent());
    const Source second = one_in(4) ? weights(float_type()) : as_float(pick(values_));
    values_.emplace_back(node(next_name(), op, {first, second}, attributes));
  }

  void add_norm() {
    const Source x = as_float(recent());
    const auto maybe_weights = [&] { return one_in(8) ? Source() : weights(dtype_of(x)); };
    const std::string name = next_name();
    Attributes attributes;
    if (one_in(6)) attributes.emplace_back("dtype", float_type());
    if (one_in(6)) attributes.emplace_back("axes", 1);
    const bool is_centred = one_in(3);
    if (!is_centred) attributes.emplace_back("rounding", pick(kRoundings));
    if (is_centred) {
      node(name, "LayerNorm", {x, maybe_weights(), maybe_weights()}, attributes);
    } else if (one_in(4)) {
      const Source other = one_in(2) ? x : as_float(recent());
      node(name, "AddRmsNorm", {x, other, weights(float_type())}, attributes);
    } else {
      node(name, "RmsNorm", {x, maybe_weights()}, attributes);
    }
    if (one_in(5)) output({name, "rstd"});
    values_.emplace_back(name);
  }

  void add_rope() {
    const Source x = as_float(recent());
    const DType dtype = one_in(2) ? dtype_of(x) : float32;
    const auto angles = [&] { return constant(next_name(), dtype, {shape_[3]}); };
    values_.emplace_back(node(next_name(), "Rope", {x, angles(), angles()},
                              {{"style", pick<std::string>({"half", "pairs"})},
                               {"rounding", pick<std::string>({"unfused", "once"})}}));
  }

  void add_gate() {
    const Source gate = as_float(recent());
    const Source up = cast(next_name(), pick(values_), dtype_of(gate));
    values_.emplace_back(node(next_name(), "GatedActivation", {gate, up},
                              {{"rounding", pick<std::string>({"unfused", "once"})}}));
  }

  void add_quantize() {
    const Source x = as_float(recent());
    const Source smooth = one_in(3) ? weights(half_) : Source();
    const Source fixed_scale = one_in(3) ? weights(float32) : Source();
    const std::string name = node(next_name(), "Quantize", {x, smooth, fixed_scale, {}},
                                  {{"dtype", pick<DType>({int8, float8_e4m3fn, float8_e5m2})}});
    if (fixed_scale == Source() && one_in(2)) output({name, "scale"});
    values_.emplace_back(name);
  }

  void add_trans_data() {
    std::string last =
        node(next_name(), "TransData", {as_float(recent())}, {{"format", Format::nchw}});
    if (one_in(2)) {
      last = node(next_name(), "TransData", {last},
                  {{"format", pick<Format>({Format::nhwc, Format::nc1hwc0})}});
      last = node(next_name(), "TransData", {last},
                  {{"format", Format::nchw}, {"channels", shape_[1]}});
    }
    values_.emplace_back(node(next_name(), "TransData", {last}, {{"format", Format::nd}}));
  }

  void add_node() {
    const auto kind = random_() % 26;
    if (kind >= 23) return add_quantize();
    if (kind == 22) return add_gate();
    if (kind >= 20) return add_rope();
    if (kind < 9) return add_cast();
    if (kind < 15) return add_arithmetic();
    return kind < 19 ? add_norm() : add_trans_data();
  }

  std::mt19937& random_;
  DType half_ = pick(kHalfTypes);
  Dims shape_;
  std::vector<Source> values_;
  int count_ = 0;
};

TEST(RandomGraphs, HaveTheBitsOfTheirOperatorsUnderAnyPasses) {
  std::mt19937 random = seeded_random();
  std::set<Pass> applied;
  for (int round = 0; round < 1500; ++round) {
    const RandomScene scene(random);
    const Results expected = scene.expected();
    CompileOptions some;
    for (const Pass pass : passes()) {
      if (random() % 2 == 0) some.skip.push_back(pass);
    }
    for (const CompileOptions& options : {only({}), some, {}}) {
      ASSERT_TRUE(scene.run(options) == expected)
          << "round " << round << "\n"
          << to_string(scene.schedule(only({}))) << to_string(scene.schedule(options));
    }

    // With other roundings the values may move, but not what the outputs are.
    some.allow_precision_change = true;
    const std::vector<Tensor> loose = CompiledGraph(scene.graph, some).run(scene.feeds);
    const std::vector<TensorDesc> descs = scene.schedule().output_descs;
    const std::vector<TensorDesc> declared =
        CompiledGraph(scene.graph, some).schedule().output_descs;
    for (std::size_t i = 0; i < loose.size(); ++i) {
      ASSERT_TRUE(loose[i].desc() == descs[i]) << "round " << round;
      ASSERT_EQ(declared[i].dtype, descs[i].dtype) << "round " << round;
    }
    for (const Rewrite& rewrite : scene.schedule(some).rewrites) {
      if (rewrite.is_applied) applied.insert(rewrite.pass);
    }
  }
  EXPECT_EQ(applied.size(), passes().size());
}

}  // namespace
}  // namespace normfuse::test
