// The profiler's sums and advice. No test here depends on how long anything takes.
#include "support/graphs.h"

#include <nlohmann/json.hpp>

namespace normfuse::test {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

Scene bias_example(const std::string& name = "wide") {
  Scene s;
  s.node("biased", "Add",
         {s.cast(name, s.input("x", float16), float32), s.constant("bias", float32)});
  s.output(s.cast("y", "biased", float16));
  return s;
}

TEST(Profile, AddsUpItsNodes) {
  const Scene s = bias_example();
  const Profile profile = CompiledGraph(s.graph).profile(s.feeds);
  ASSERT_EQ(ops_of(profile.before), (Names{"Cast", "Add", "Cast"}));
  double all = 0;
  double casts = 0;
  for (const ScheduledNode& node : profile.before.nodes) {
    EXPECT_EQ(node.seconds > 0, node.op == "Cast" || node.op == "Add");
    all += node.seconds;
    casts += node.op == "Cast" ? node.seconds : 0;
  }
  EXPECT_DOUBLE_EQ(profile.before.seconds, all);
  EXPECT_DOUBLE_EQ(profile.before.cast_share, casts / all);
  EXPECT_EQ(profile.before.intermediate_bytes, 2 * 2 * 3 * 70 * 4)
      << "two tensors, written and read";
  EXPECT_EQ(ops_of(profile.after), Names{"Add"});
  EXPECT_EQ(profile.after.cast_share, 0);
  EXPECT_EQ(profile.after.intermediate_bytes, 0);
  EXPECT_TRUE(refused([&] { CompiledGraph(s.graph).profile(s.feeds, {.runs = 0}); },
                      ErrorCode::invalid_argument, "runs"));
}

// A graph of nothing but casts is all casts, on any machine.
TEST(Profile, NamesTheTierOrTheObstacleOfEachCast) {
  Scene s;
  s.output(s.cast("back", s.cast("there", s.input("x", float32), float16), float32));
  s.output(s.cast("same", "there", float16));
  const auto advice = [&](const CompileOptions& options) {
    return CompiledGraph(s.graph, options).profile(s.feeds).advice;
  };
  const auto line = [](const std::string& cast, const std::string& text) {
    return testing::AllOf(testing::StartsWith("cast \"" + cast + "\" takes"), HasSubstr(text));
  };
  EXPECT_THAT(advice({}),
              testing::UnorderedElementsAre(
                  line("same", "It goes by tier A (remove_casts)"),
                  line("there", "stays: tier A (remove_casts): the way through float16 rounds"),
                  line("back", "something else reads")));
  EXPECT_THAT(advice(only({})), testing::Contains(line("same", "it would go by tier A")));
}

TEST(Profile, AChainOfCastsHasNotGone) {
  Scene s;
  s.output(
      s.cast("back", s.cast("there", s.input("x", GuardedTensor({int32, {8}})), int16), int32));
  EXPECT_THAT(CompiledGraph(s.graph).profile(s.feeds).advice,
              testing::AllOf(testing::SizeIs(2), testing::Each(HasSubstr("stays: tier A"))));
}

TEST(Profile, GivesNoAdviceWithoutCasts) {
  Scene s;
  s.output(s.node("y", "Mul", {s.input("x", float16), "x"}));
  EXPECT_THAT(CompiledGraph(s.graph).profile(s.feeds).advice, testing::IsEmpty());
}

TEST(Profile, ANameStaysTextInTheTraceAndInDot) {
  const Scene s = bias_example(std::string("a\"];\\N&lt;\n\0\xff\xc3\xa9", 15));
  const Profile profile = CompiledGraph(s.graph).profile(s.feeds, {.runs = 1});
  const auto trace = nlohmann::json::parse(to_chrome_trace(profile));
  Names names;
  for (const auto& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X") names.push_back(event.at("name"));
  }
  EXPECT_THAT(names, ElementsAre(std::string("a\"];\\N&lt;\n\0\xef\xbf\xbd\xc3\xa9", 17), "biased",
                                 "y", "biased"));
  EXPECT_THAT(to_dot(profile), HasSubstr(R"(label="a\"];\\N&amp;lt;\\x0a\\x00)"
                                         "\xef\xbf\xbd\xc3\xa9: Cast"));
}

}  // namespace
}  // namespace normfuse::test
