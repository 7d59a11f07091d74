// The three tiers of the cast optimiser.
#include <cstring>
#include <numeric>

#include "graph/number_ranges.h"
#include "support/graphs.h"

namespace normfuse::test {
namespace {

using enum DType;
using testing::HasSubstr;

const std::vector kAllTypes{float64, float32, float16, bfloat16, int64,
                            int32,   int16,   int8,    uint8,    boolean};

// Every value of a type of up to 16 bits, and of the wider ones a sample with every bit in use.
GuardedTensor every_value(DType dtype) {
  std::vector<std::uint64_t> raw(dtype == boolean ? 2 : 65536);
  std::iota(raw.begin(), raw.end(), 0);
  for (std::uint64_t& bits : raw) bits *= size_of(dtype) > 2 ? 0x9E3779B97F4A7C15 : 1;
  return GuardedTensor({dtype, {std::ssize(raw)}}).fill_raw(raw);
}

Scene round_trip(const GuardedTensor& x, const std::vector<DType>& through,
                 const Attributes& how = {}, const InputOptions& options = {}) {
  Scene s;
  std::string last = s.input("x", x, {}, options);
  for (const DType dtype : through) last = s.cast(std::string(last).append("'"), last, dtype, how);
  s.output(s.cast("back", last, x.desc().dtype, how));
  return s;
}

TEST(RemoveCasts, ARoundTripGoesExactlyWhenItLosesNothing) {
  for (const DType dtype : kAllTypes) {
    const GuardedTensor x = every_value(dtype);
    const Results unchanged = round_trip(x, {}).expected();
    for (const DType through : kAllTypes) {
      SCOPED_TRACE(std::string(name_of(dtype)) + " through " + std::string(name_of(through)));
      // Saturating, since a wrap there and back is right only by luck.
      const Scene s = round_trip(x, {through}, {{"saturate", true}});
      EXPECT_EQ(ops_of(s.schedule()) == Names{"Copy"}, s.expected() == unchanged);
      EXPECT_TRUE(s.run() == s.expected());
    }
  }
}

TEST(RemoveCasts, TakesCopiesAndLongerTrips) {
  expect_rewrite(round_trip(every_value(float16), {}), Pass::remove_casts, {"Copy"});
  expect_rewrite(round_trip(every_value(float16), {float64, float32}, {{"mode", "floor"}}),
                 Pass::remove_casts, {"Copy"});
  expect_refusal(round_trip(every_value(float16), {float32, bfloat16}), Pass::remove_casts,
                 "bfloat16 rounds");
}

TEST(RemoveCasts, KeepsWhatSomethingElseReads) {
  Scene s = round_trip(every_value(bfloat16), {float32});
  s.output("x'");
  expect_rewrite(s, Pass::remove_casts, {"Cast", "Copy"});
}

TEST(RemoveCasts, DropsARoundingOnlyIfAllowed) {
  const GuardedTensor x = random_tensor({float32, {100}}, 1);
  expect_refusal(round_trip(x, {float16}), Pass::remove_casts, "allow_precision_change is off");
  EXPECT_TRUE(round_trip(x, {float16}).run({.allow_precision_change = true}) ==
              round_trip(x, {}).expected());
  expect_refusal(round_trip(x, {int32}), Pass::remove_casts, "does more than round", true);
  expect_refusal(round_trip(x, {float16}, {{"mode", "floor"}}), Pass::remove_casts, "does more",
                 true);
  expect_refusal(round_trip(x, {float16}, {{"saturate", true}}), Pass::remove_casts, "does more",
                 true);
}

TEST(RemoveCasts, AnIntegerTripNeedsARangeThatIsChecked) {
  const auto integers = [](std::int64_t last) {
    return GuardedTensor({int32, {2, 2}, {1, -4}})
        .fill_raw({0, 32767, std::uint64_t(-32768), std::uint64_t(last)});
  };
  const InputOptions fits{.range = {{-32768, 32767}}};
  expect_refusal(round_trip(integers(40000), {int16}), Pass::remove_casts, "an input with a range",
                 true);
  expect_refusal(round_trip(integers(32768), {int16}, {}, {.range = {{-32768, 32768}}}),
                 Pass::remove_casts, "does not hold the declared range");
  expect_rewrite(round_trip(integers(5), {int16}, {}, fits), Pass::remove_casts, {"Copy"});
  for (const std::int64_t outlier : {32768, -32769}) {
    EXPECT_TRUE(refused([&] { round_trip(integers(outlier), {int16}, {}, fits).run(); },
                        ErrorCode::invalid_argument,
                        "input \"x\": the feed holds " + std::to_string(outlier)));
  }
  EXPECT_TRUE(graph::holds(float16, int32, {{-2048, 2048}}));
  EXPECT_FALSE(graph::holds(float16, int32, {{0, 2049}}));
}

// RmsNorm(x + bias) * gate: in float32 between casts, or else in float16.
Scene gated_bias(bool has_casts, const Attributes& narrowing = {}) {
  Scene s;
  s.input("x", float16, {3, 700});
  s.input("gate", float16, {3, 700});
  s.node("bias", "Mul", {s.constant("w", float32, {700}), "w"});
  const auto wide = [&](const std::string& name) {
    return has_casts ? s.cast("wide " + name, name, float32) : name;
  };
  const Attributes in_dtype{{"dtype", has_casts ? float32 : float16}};
  s.node("biased", "Add", {wide("x"), "bias"}, in_dtype);
  s.node("norm", "RmsNorm", {"biased", "bias"}, {{"rounding", has_casts ? "llama" : "unfused"}});
  s.node("gated", "Mul", {"norm", wide("gate")});
  s.output(has_casts ? s.cast("y", "gated", float16, narrowing) : "gated");
  return s;
}

TEST(NarrowChains, GiveTheGraphWithoutCasts) {
  const Scene s = gated_bias(true);
  const CompileOptions options = only({Pass::narrow_chains}, true);
  EXPECT_EQ(ops_of(s.schedule(options)), (Names{"Mul", "Add", "RmsNorm", "Mul"}));
  EXPECT_TRUE(s.run(options) == gated_bias(false).expected());
  EXPECT_FALSE(s.run(options) == s.expected());
}

TEST(NarrowChains, AreRefusedUnlessAllowedAndPlain) {
  expect_refusal(gated_bias(true), Pass::narrow_chains, "allow_precision_change is off");
  expect_refusal(gated_bias(true, {{"mode", "ceil"}}), Pass::narrow_chains, "does more than round",
                 true);
}

TEST(NarrowChains, KeepAFloat32ValueThatSomethingElseReads) {
  Scene s = gated_bias(true);
  s.output("norm");
  EXPECT_TRUE(s.run({.allow_precision_change = true}) == s.expected());
}

TEST(MergeCasts, TakeOnlyThoseThatAreAlike) {
  Scene s;
  s.output(s.cast("a", s.input("x", float32), float16));
  s.output(s.cast("floored", "x", float16, {{"mode", "floor"}}));
  s.output(s.cast("clamped", "x", float16, {{"saturate", true}}));
  s.output(s.cast("other", "x", bfloat16));
  expect_refusal(s, Pass::merge_casts, "differ in mode");
  s.output(s.node("product", "Mul",
                  {s.cast("b", "x", float16, {{"mode", "rint"}}), s.cast("c", "x", float16)}));
  expect_rewrite(s, Pass::merge_casts, {"Cast", "Cast", "Cast", "Cast", "Mul"});
}

TEST(MergeCasts, EachIsListedOnceHoweverManyReadIt) {
  Scene s;
  std::string last = s.input("x", float16, {1});
  for (int i = 0; i < 100; ++i)
    last = s.node("a" + std::to_string(i), "Add",
                  {last, s.cast("c" + std::to_string(i), "x", float32)});
  s.output(last);
  std::size_t listed = 0;
  for (const ScheduledNode& node : s.schedule().nodes) listed += 1 + node.absorbed.size();
  EXPECT_EQ(listed, 201);
}

Scene bias_example(DType dtype, const std::string& op = "Add", const Attributes& narrowing = {}) {
  Scene s;
  s.cast("wide", s.input("x", every_value(dtype)), float32);
  s.node("biased", op, {"wide", s.constant("bias", float32, {65536})});
  s.output(s.cast("y", "biased", dtype, narrowing));
  return s;
}

TEST(TileChains, KeepEveryRoundingAndNoFloat32Tensor) {
  expect_rewrite(bias_example(float16), Pass::tile_chains, {"ElementwiseChain"});
  EXPECT_EQ(bias_example(float16).schedule(only({Pass::tile_chains})).workspace_size, 0);
  for (const Dims& shape :
       {Dims{}, Dims{0, 5}, Dims{63}, Dims{7, 512}, Dims{3, 1027}, Dims{300, 1000}}) {
    Scene s;
    s.node("a", "Add", {s.input("x", bfloat16, shape), s.constant("one", float32, {})},
           {{"alpha", 0.3}});
    s.cast("half", s.cast("double", "a", float64), float16, {{"mode", "ceil"}});
    s.cast("whole", s.cast("byte", s.node("b", "Mul", {"half", "half"}), int8), bfloat16);
    s.output(s.node("y", "Sub", {"whole", "a"}));
    expect_rewrite(s, Pass::tile_chains, {"ElementwiseChain"});
  }
}

TEST(TileChains, StreamAnOutputBeyondTheCaches) {
  const GuardedTensor row = random_tensor({float32, {1001}}, 2);
  Tensor huge = cast({row.data(), {float32, {20011, 1001}, {0, 1}}}, float16);
  Graph graph;
  graph.input("x", huge.desc())
      .node("a", "Mul", {"x", "x"})
      .node("y", "Add", {"a", "x"})
      .output("y");
  const Tensor square = mul(huge, huge);
  const Tensor wanted = add(square, huge);
  EXPECT_EQ(
      std::memcmp(CompiledGraph(graph).run({huge})[0].data(), wanted.data(), wanted.size_bytes()),
      0);
}

TEST(TileChains, StopAtOtherReadersAndAtBroadcasts) {
  Scene read = bias_example(float16);
  read.output("wide");
  read.output("biased");
  expect_refusal(read, Pass::tile_chains, "something else reads");

  Scene s;
  s.output(s.node("y", "Add",
                  {s.input("x", float32), s.cast("row", s.constant("bias", float16), float32)}));
  expect_refusal(s, Pass::tile_chains, "broadcast");
}

TEST(TileChains, AreCutWhenTooLong) {
  Scene s;
  std::string last = s.input("x", float16);
  for (int i = 0; i < 20; ++i)
    last = s.node("sum " + std::to_string(i), "Add",
                  {last, s.input(std::to_string(i), kFloatTypes[i % 3])});
  s.output(last);
  expect_rewrite(s, Pass::tile_chains, {"ElementwiseChain", "ElementwiseChain"});
}

TEST(FoldCasts, TheBiasExampleIsOneKernel) {
  for (const DType dtype : kHalfTypes) {
    for (const std::string op : {"Add", "Sub", "Mul"}) {
      expect_rewrite(bias_example(dtype, op), Pass::fold_casts, {op});
      EXPECT_EQ(ops_of(bias_example(dtype, op).schedule()), Names{op});
    }
  }
}

TEST(FoldCasts, TwoWideningsStillGiveFloat32) {
  Scene s;
  s.cast("wide", s.input("x", float16), float32);
  s.output(s.node("y", "Mul", {"wide", "wide"}));
  expect_rewrite(s, Pass::fold_casts, {"Mul"});
}

TEST(FoldCasts, ANarrowingMustBeThePlainAndOnlyReader) {
  const auto scene = [](DType from, DType to, const Attributes& how = {}) {
    Scene s;
    s.output(s.cast("y", s.node("square", "Mul", {s.input("x", from), "x"}), to, how));
    return s;
  };
  expect_rewrite(scene(float32, bfloat16, {{"mode", "rint"}}), Pass::fold_casts, {"Mul"});
  expect_refusal(scene(float32, float16, {{"mode", "round"}}), Pass::fold_casts,
                 "does more than round");
  expect_refusal(scene(float32, float16, {{"saturate", true}}), Pass::fold_casts,
                 "does more than round");
  expect_refusal(scene(float32, int8), Pass::fold_casts, "cannot store int8");
  expect_refusal(scene(float16, bfloat16), Pass::fold_casts, "has to round to float16 first");
  expect_refusal(scene(float16, float32), Pass::fold_casts, "has to round to float16 first");
  Scene read = scene(float32, float16);
  read.output("square");
  expect_refusal(read, Pass::fold_casts, "something else reads");
}

TEST(FoldCasts, ANormBetweenTwoCastsIsTheFloat16Norm) {
  for (const DType dtype : kHalfTypes) {
    // In order, so that rows are tiny, ordinary, huge, far from zero and not finite.
    const std::vector<std::uint64_t> raw = every_value(dtype).raw();
    for (const Dims& shape : {Dims{1024, 64}, Dims{100, 131}, Dims{4, 5000}}) {
      for (const GuardedTensor& x :
           {GuardedTensor({dtype, shape}).fill_raw(raw), random_tensor({dtype, shape}, 1)}) {
        for (const std::string op : {"RmsNorm", "LayerNorm"}) {
          Scene s;
          std::vector<Source> inputs{s.cast("wide", s.input("x", x), float32),
                                     s.cast("gamma", s.constant("g", dtype, {shape[1]}), float32)};
          Attributes attributes{{"epsilon", 0}};
          if (op == "RmsNorm") attributes.emplace_back("rounding", "llama");
          if (op == "LayerNorm") inputs.emplace_back(s.constant("beta", float32, {shape[1]}));
          s.output(s.cast("y", s.node("norm", op, inputs, attributes), dtype));
          s.output({"norm", "rstd"});
          if (dtype == float16) {
            expect_rewrite(s, Pass::fold_casts, {op});
          } else {
            expect_rewrite(s, Pass::fold_casts, {"Cast", op});
            EXPECT_EQ(ops_of(s.schedule({.allow_precision_change = true})), Names{op});
          }
        }
      }
    }
  }
}

TEST(FoldCasts, NothingFoldsIntoANormThatWouldMoveARounding) {
  const auto scene = [](DType from, DType to) {
    Scene s;
    const std::string x =
        from == float32 ? s.input("x", from) : s.cast("wide", s.input("x", from), float32);
    s.node("norm", "RmsNorm", {x, s.constant("g", float32)});
    s.output(to == float32 ? "norm" : s.cast("y", "norm", to));
    return s;
  };
  expect_refusal(scene(float16, float32), Pass::fold_casts, "the norm would round");
  expect_rewrite(scene(float32, float16), Pass::fold_casts, {"RmsNorm"});
  expect_rewrite(scene(float16, bfloat16), Pass::fold_casts, {"Cast", "RmsNorm"});

  Scene s;
  s.node("norm", "AddRmsNorm",
         {s.cast("wide", s.input("x", float16), float32), "wide", s.constant("g", float32)});
  s.output(s.cast("y", "norm", float16));
  // One addend stays wide, or the sum would be rounded.
  expect_rewrite(s, Pass::fold_casts, {"Cast", "AddRmsNorm"});
  EXPECT_THAT(to_string(s.schedule()), HasSubstr("refused fold_casts on wide, norm"));
}

}  // namespace
}  // namespace normfuse::test
