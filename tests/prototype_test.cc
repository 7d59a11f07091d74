// Operators that a user declares.
#include <atomic>
#include <cmath>
#include <thread>

#include "support/problem.h"

namespace normfuse::test {
namespace {

using enum AttributeKind;
using testing::Contains;
using testing::ElementsAre;

constexpr DType kFloat = DType::float32;

void do_nothing(const Signature& /*call*/, InputData /*inputs*/, OutputData /*outputs*/,
                const Context& /*context*/) {}

Port floats(const std::string& name) { return Port(name, "").dtypes({kFloat}); }

// Each has a name of its own, since operators last.
std::string new_name() {
  static std::atomic<int> count = 0;
  return "Op" + std::to_string(count++);
}

Prototype unary(const std::string& name = new_name()) {
  return Prototype(name, "")
      .input(floats("x"))
      .output(floats("y").shape_of("x"))
      .kernel(do_nothing);
}

testing::AssertionResult is_faulty(const Prototype& prototype, const std::string& text) {
  const std::size_t before = operators().size();
  testing::AssertionResult result =
      refused([&] { register_operator(prototype); }, ErrorCode::invalid_prototype, text);
  EXPECT_EQ(operators().size(), before);
  return result;
}

TEST(Prototype, FaultyNames) {
  EXPECT_TRUE(is_faulty(unary("RmsNorm"), "has that name already"));
  for (const char* name : {"Input", "Constant", "ElementwiseChain", "Copy"})
    EXPECT_TRUE(is_faulty(unary(name), "graphs have nodes of that name"));
  EXPECT_TRUE(is_faulty(unary(""), "must be letters"));
  EXPECT_TRUE(is_faulty(unary().input(floats("a b")), "\"a b\" must be letters"));
  EXPECT_TRUE(is_faulty(unary().input(floats("x")), "x is used twice"));
  EXPECT_TRUE(is_faulty(unary().attribute({"y", integer, ""}), "y is used twice"));
  Prototype crowded = unary();
  for (int i = 0; i < 12; ++i) crowded.input(floats("x" + std::to_string(i)));
  EXPECT_TRUE(is_faulty(crowded, "x11 is one too many"));
}

TEST(Prototype, FaultyPorts) {
  const auto with_output = [](const Port& port) { return unary().output(port); };
  EXPECT_TRUE(is_faulty(with_output(floats("z").formats({Format::nc1hwc0}).shape_of("w"))
                            .input(floats("w").formats({Format::nchw})),
                        "never have its rank"));
  EXPECT_TRUE(is_faulty(Prototype("A", "").kernel(do_nothing), "no output"));
  EXPECT_TRUE(is_faulty(unary().kernel(nullptr), "no kernel"));
  EXPECT_TRUE(is_faulty(unary().check(nullptr), "empty function"));
  EXPECT_TRUE(is_faulty(unary().input({"z", ""}), "z has no dtypes"));
  EXPECT_TRUE(
      is_faulty(unary().input(Port("z", "").dtypes({DType::none})), "lists the dtype none"));
  EXPECT_TRUE(is_faulty(with_output(floats("z")), "z has no inference for its shape"));
  EXPECT_TRUE(
      is_faulty(with_output(floats("z").shape_from(nullptr, "")), "no inference for its shape"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").dtypes({DType::int8, DType::int16}).shape_of("x")),
                        "no inference for its dtype"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").formats({Format::nd, Format::nchw}).shape_of("x")),
                        "no inference for its format"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").shape_of("y")), "no input has that name"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").one_per_row_of("x")), "not in rows"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").shape_of("x").any_strides()), "for inputs"));
  EXPECT_TRUE(is_faulty(with_output(floats("z").shape_of("w")).input(floats("w").optional()),
                        "may be left out"));
  EXPECT_TRUE(is_faulty(unary().input(floats("z").rank(3, 2)), "rank 3 to 2"));
  EXPECT_TRUE(is_faulty(unary().input(floats("z").rank(1, 9)), "rank 1 to 9"));
  EXPECT_TRUE(
      is_faulty(unary().input(floats("z").rank(4, 4).formats({Format::nc1hwc0})), "rank of 5"));
  EXPECT_TRUE(is_faulty(unary().input(floats("z").may_overwrite({"x"})), "overwrites nothing"));
  EXPECT_TRUE(is_faulty(unary().input(floats("z").in_rows("depth")), "must be an int attribute"));
  EXPECT_TRUE(is_faulty(unary().input(floats("a").shape_of("b")).input(floats("b").shape_of("a")),
                        "in a circle"));
}

TEST(Prototype, FaultyAttributes) {
  const auto faulty = [](const AttributeSpec& spec, const std::string& text) {
    return is_faulty(unary().attribute(spec), text);
  };
  EXPECT_TRUE(faulty(AttributeSpec("a", floating, "").default_to(2).at_most(1),
                     "the default of a is 2, but must be at most 1"));
  EXPECT_TRUE(faulty(AttributeSpec("a", integer, "").default_to(0.5), "must be an integer"));
  EXPECT_TRUE(
      faulty(AttributeSpec("a", string, "").choices({"b", "c"}).default_to("d"), "must be b or c"));
  EXPECT_TRUE(faulty(AttributeSpec("a", integer_list, "").above(0).default_to({1, 0}),
                     "must each be above 0"));
  EXPECT_TRUE(faulty(AttributeSpec("a", integer, "").choices({1, "b"}), "a choice of a is \"b\""));
  EXPECT_TRUE(faulty(AttributeSpec("a", integer, "").above(1).below(2), "empty range"));
  EXPECT_TRUE(faulty(AttributeSpec("a", integer, "").choices({}), "empty set"));
  EXPECT_TRUE(faulty(AttributeSpec("a", floating, "").above(1).at_most(1), "empty range"));
  EXPECT_TRUE(faulty(AttributeSpec("a", floating, "").at_least(NAN), "empty range"));
  EXPECT_TRUE(faulty(AttributeSpec("a", string, "").at_least(0), "has no range"));
  EXPECT_TRUE(faulty(AttributeSpec("a", boolean, "").choices({true}), "has no choices"));
  EXPECT_TRUE(
      faulty(AttributeSpec("a", integer, "").default_to(1).optional(), "cannot also be optional"));
}

// Writes its attributes to its output.
const std::string& echo() {
  static const std::string name = [] {
    const auto run = [](const Signature& call, InputData /*inputs*/, OutputData outputs,
                        const Context& /*context*/) {
      auto* y = static_cast<float*>(outputs[0]);
      y[0] = static_cast<float>(call.attribute<std::int64_t>("count"));
      y[1] = call.attribute<float>("limit");
      y[2] = call.attribute<bool>("flag") ? 1 : 0;
      y[3] = static_cast<float>(call.attribute<std::string_view>("label").size());
      y[4] = static_cast<float>(call.attribute<std::span<const std::int64_t>>("pads").back());
      y[5] = call.attribute<std::span<const float>>("scales").back();
      y[6] =
          call.is_given("table") ? call.attribute<const Tensor*>("table")->values<float>()[0] : -1;
    };
    register_operator(
        Prototype("Echo", "")
            .output(
                floats("y").shape_from([](const Signature& /*call*/) { return Dims{7}; }, "[7]"))
            .attribute(AttributeSpec("count", integer, "").at_least(1).below(10))
            .attribute(AttributeSpec("limit", floating, "")
                           .above(0.1)
                           .at_most(HUGE_VAL)
                           .default_to(HUGE_VAL))
            .attribute(AttributeSpec("flag", boolean, "").default_to(false))
            .attribute(AttributeSpec("label", string, "").default_to("ab"))
            .attribute(AttributeSpec("pads", integer_list, "").choices({1, 2, 4}).default_to({4}))
            .attribute(AttributeSpec("scales", float_list, "").default_to({0.5}))
            .attribute(AttributeSpec("table", tensor, "").optional())
            .kernel(run));
    return "Echo";
  }();
  return name;
}

TEST(Prototype, APlanKeepsAttributesOfEveryKind) {
  const GuardedTensor y({kFloat, {7}});
  call_into(echo(), {}, {y}, {{"count", 3}});
  EXPECT_THAT(y.values(), ElementsAre(3, HUGE_VAL, 0, 2, 4, 0.5, -1));

  const Plan plan = [] {
    const auto table = std::make_shared<Tensor>(kFloat, Dims{1});
    table->values<float>()[0] = 8;
    return Plan(echo(), {}, {},
                {{"count", 9},
                 {"limit", 2},
                 {"flag", true},
                 {"label", std::string(40, 'x')},
                 {"pads", {1, 2}},
                 {"scales", {5, 6}},
                 {"table", table}});
  }();
  plan.run({}, {y.data()});
  EXPECT_THAT(y.values(), ElementsAre(9, 2, 1, 40, 2, 6, 8));
}

TEST(Prototype, BadAttributesAreRefusedAtTheCall) {
  const auto refuses = [](const Attributes& attributes, const std::string& text) {
    return refused([&] { call(echo(), {}, attributes); }, ErrorCode::invalid_attribute, text);
  };
  const std::string names =
      "; the attributes are count, limit, flag, label, pads, scales and table";
  EXPECT_TRUE(refuses({}, "count is not given, but is a required attribute" + names));
  EXPECT_TRUE(refuses({{"cuont", 1}}, "no attribute \"cuont\"" + names));
  EXPECT_TRUE(refuses({{"count", 1.0}}, "is 1 (float), but must be an integer" + names));
  EXPECT_TRUE(refuses({{"count", 10}}, "must be below 10"));
  EXPECT_TRUE(refuses({{"limit", NAN}}, "must be finite"));
  EXPECT_TRUE(refuses({{"limit", 1e300}}, "must be finite"));
  EXPECT_TRUE(refuses({{"limit", 0.1 + 1e-12}}, "must be above 0.1"));
  EXPECT_TRUE(refuses({{"flag", 1}}, "must be a bool"));
  EXPECT_TRUE(refuses({{"pads", {1, 3}}}, "pads is [1, 3], but must each be 1, 2 or 4"));
  EXPECT_TRUE(refuses({{"pads", {1.5}}}, "must be a list of int"));
  EXPECT_TRUE(refuses({{"scales", {1e-60}}}, "not vanish"));
  EXPECT_TRUE(refuses({{"table", std::shared_ptr<const Tensor>()}}, "table is null"));
}

TEST(Prototype, ValuesCanBeWrittenInManyWays) {
  using Integers = std::vector<std::int64_t>;
  EXPECT_EQ(*Attribute("a", {}).value.get_if<Integers>(), Integers());
  EXPECT_EQ(*Attribute("a", Dims{2, 3}).value.get_if<Integers>(), (Integers{2, 3}));
  EXPECT_EQ(*Attribute("a", std::vector{0.5F}).value.get_if<std::vector<double>>(),
            std::vector{0.5});
  EXPECT_EQ(*Attribute("a", std::size_t{7}).value.get_if<std::int64_t>(), 7);
  EXPECT_EQ(*Attribute("a", UINT64_MAX).value.get_if<double>(), 0x1p64);
  EXPECT_EQ(Attribute("a", std::string_view("NCHW")), Attribute("a", Format::nchw));
}

TEST(Prototype, UnknownsAreFilledInAlongAChainOfRules) {
  const std::string name = new_name();
  register_operator(unary(name).input(floats("b").shape_of("x")).input(floats("a").shape_of("b")));
  const auto shape = [&](const Dims& x, const Dims& b, const Dims& a) {
    return infer(name, {{kFloat, x}, {kFloat, b}, {kFloat, a}})[0].shape;
  };
  EXPECT_EQ(shape({-1}, {-1}, {4}), (Dims{4}));
  EXPECT_EQ(shape({-2}, {-2}, {4, -1}), (Dims{4, -1}));
  EXPECT_TRUE(refused([&] { shape({5}, {-1}, {4}); }, ErrorCode::invalid_shape, "has shape [4]"));
  EXPECT_TRUE(refused(
      [&] {
        shape({5}, {-2}, {4, 4});
      },
      ErrorCode::invalid_shape, "has shape [4, 4]"));
}

TEST(Prototype, MistakesInAKernelAreErrors) {
  const auto with_check = [](const Prototype::Check& check) {
    const std::string name = new_name();
    register_operator(
        unary(name).attribute(AttributeSpec("a", integer, "").optional()).check(check));
    infer(name, {{kFloat, {1}}});
  };
  const ErrorCode code = ErrorCode::invalid_attribute;
  EXPECT_TRUE(
      refused([&] { with_check([](const Signature& call) { call.attribute<float>("a"); }); }, code,
              "read as float"));
  EXPECT_TRUE(
      refused([&] { with_check([](const Signature& call) { call.attribute<std::int64_t>("a"); }); },
              code, "not given"));
  EXPECT_TRUE(refused([&] { with_check([](const Signature& call) { call.input("y"); }); },
                      ErrorCode::invalid_argument, "no input \"y\""));
}

TEST(Prototype, ShapeRules) {
  const std::string name = new_name();
  register_operator(Prototype(name, "")
                        .input(floats("x").rank(2, 3))
                        .input(Port("same", "").dtype_of("x").shape_of("x"))
                        .input(floats("tail").trailing_axes_of("x"))
                        .input(floats("other_tail").trailing_axes_of("x").optional())
                        .output(floats("y").shape_of("same"))
                        .kernel(do_nothing));
  const auto shape = [&](const Dims& x, const Dims& same, const Dims& tail) {
    return infer(name, {{kFloat, x}, {kFloat, same}, {kFloat, tail}, {kFloat, {4}}})[0].shape;
  };
  const ErrorCode code = ErrorCode::invalid_shape;
  EXPECT_EQ(shape({2, 3, 4}, {2, 3, 4}, {3, 4}), (Dims{2, 3, 4}));
  EXPECT_TRUE(refused([&] { shape({4}, {4}, {4}); }, code, "rank 2 to 3"));
  EXPECT_TRUE(refused(
      [&] {
        shape({3, 4}, {4, 3}, {4});
      },
      code, "same has shape [4, 3], but x has [3, 4]"));
  EXPECT_TRUE(refused(
      [&] {
        shape({3, 4}, {3, 4}, {3});
      },
      code, "tail has shape [3], but x [3, 4] ends in [4]"));
}

TEST(Prototype, AKernelThatTakesNoStridesGetsARowMajorCopy) {
  const std::string name = new_name();
  register_operator(unary(name).kernel(
      [](const Signature& call, InputData inputs, OutputData outputs, const Context& /*context*/) {
        EXPECT_TRUE(call.input("x").strides.empty());
        std::copy_n(static_cast<const float*>(inputs[0]), 6, static_cast<float*>(outputs[0]));
      }));
  const GuardedTensor x = GuardedTensor({kFloat, {2, 3}, {-1, 5}}).fill({1, 2, 3, 4, 5, 6});
  const GuardedTensor y({kFloat, {2, 3}});
  call_into(name, {x}, {y});
  EXPECT_THAT(y.values(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(Plan(name, {x.desc()}).inputs()[0].strides, (Dims{-1, 5}));
  EXPECT_TRUE(refused([&] { call_into(name, {y}, {x}); }, ErrorCode::invalid_layout, "contiguous"));
  EXPECT_TRUE(refused([&] { call_into(name, {y}, {y}); }, ErrorCode::overlap, "y overlaps x"));
}

TEST(Prototype, PlanOptionsAreKeptOrRefused) {
  const std::string name = new_name();
  static std::atomic<int> ranges;
  register_operator(unary(name).kernel([](const Signature& /*call*/, InputData /*inputs*/,
                                          OutputData /*outputs*/, const Context& context) {
    parallel_for(context, 1000, 1, [](std::int64_t /*first*/, std::int64_t /*last*/) { ++ranges; });
  }));
  const auto run = [&](const PlanOptions& options) {
    ranges = 0;
    Plan(name, {{kFloat, {0}}}, {}, {}, options).run({nullptr}, {nullptr});
    return ranges.load();
  };
  set_num_threads(4);
  EXPECT_EQ(run({}), 4);
  EXPECT_EQ(run({.threads = 3}), 3);
  set_num_threads(0);
  EXPECT_TRUE(refused([&] { run({.streaming = true}); }, ErrorCode::unsupported, "kind of store"));
  EXPECT_TRUE(refused([&] { run({.target = "scalar"}); }, ErrorCode::unsupported, "no target"));
}

TEST(Prototype, AnExceptionOnAWorkerReachesTheCaller) {
  const auto fail_late = [](std::int64_t /*first*/, std::int64_t last) {
    if (last == 100) throw std::range_error("late");
  };
  EXPECT_THROW(parallel_for({}, 100, 1, fail_late), std::range_error);
}

TEST(Prototype, ACopyOfABuilderIsIndependent) {
  Port port = floats("z");
  const Port copy = port;
  port.dtypes({});
  EXPECT_NO_THROW(register_operator(unary().input(copy)));
}

TEST(Registry, OfThreadsThatRegisterOneNameOneSucceeds) {
  const std::string name = new_name();
  std::atomic<int> successes = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      register_operator(unary());
      if (!refused([&] { register_operator(unary(name)); }, ErrorCode::invalid_prototype,
                   "already"))
        ++successes;
    });
  }
  threads.clear();
  EXPECT_EQ(successes, 1);
  EXPECT_THAT(operators(), Contains(name).Times(1));
}

// So that an operator can gain an optional input, and old programs still work.
TEST(Ports, OptionalInputsAtTheEndMayBeLeftOff) {
  const Problem problem = random_problem("LayerNorm", DType::float16, {3, 40}, {1e-5}, false);
  const GuardedTensor& x = problem.inputs[0];
  const Tensors out = problem.new_outputs();
  const Plan plan("LayerNorm", {x.desc()});
  EXPECT_EQ(plan.inputs().size(), 3);
  plan.run({x.data()}, {out[0].data(), out[1].data(), out[2].data()});
  EXPECT_TRUE(accurate(out, problem.expected()));

  const Plan weighted("LayerNorm", {x.desc(), {DType::float16, {40}}});
  const auto run = [&] { weighted.run({x.data()}, {out[0].data(), out[1].data(), out[2].data()}); };
  EXPECT_TRUE(refused(run, ErrorCode::invalid_argument, "got 1 inputs"));
  EXPECT_TRUE(refused([&] { call_into("RmsNorm", {x}, {}); }, ErrorCode::invalid_argument,
                      "got 0 outputs"));
  EXPECT_TRUE(refused([&] { call("AddRmsNorm", {x, x}); }, ErrorCode::missing_argument, "got 2"));
}

}  // namespace
}  // namespace normfuse::test
