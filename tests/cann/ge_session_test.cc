// GE's sessions: what they keep, their options, and threads.
#include <cmath>
#include <numbers>
#include <thread>

#include "cann/ge_client.h"

namespace ge::test {
namespace {

using testing::ElementsAre;

TEST_F(Ge, ASessionKeepsItsOwnCopy) {
  {
    Tensor value = floats({10});
    auto constant = op::Const().set_attr_value(value);
    std::memset(value.GetData(), 0, value.GetSize());
    const auto x = data("x");
    ASSERT_TRUE(ok(add_graph(graph_of({x}, {add("sum", x, constant)}))));
    constant.set_attr_value(floats({20}));
  }
  out_ = {floats({1})};
  ASSERT_TRUE(ok(run(out_)));
  EXPECT_FALSE(session_->IsGraphNeedRebuild(id_));
  const Graph other = graph_of({}, {op::Const().set_attr_value(floats({1}))});
  EXPECT_TRUE(refused(session_->AddGraph(id_, other), "the id is taken"));
  EXPECT_TRUE(ok(session_->RemoveGraph(id_)));
  EXPECT_TRUE(refused(session_->RemoveGraph(id_), "not in this Session"));
  session_.reset();
  EXPECT_THAT(values_of(out_[0]), ElementsAre(11));
}

TEST_F(Ge, ALongChainIsBuiltRunAndFreed) {
  constexpr int kLength = 100000;
  const auto x = data("x");
  Operator last = x;
  for (int i = 0; i < kLength; ++i) last = add(nullptr, last, x);
  ASSERT_TRUE(ok(run(graph_of({x}, {last}), {floats({1})})));
  EXPECT_THAT(values_of(out_[0]), ElementsAre(kLength + 1));
}

TEST_F(Ge, OptionsAreChecked) {
  EXPECT_TRUE(refused(GEInitialize({{"ge.exec.deviceId", "1"}}), "is \"1\", but must be 0"));
  EXPECT_TRUE(refused(GEInitialize({{"ge.other", "1"}}), "\"ge.other\", but must be ge.exec"));
  const auto x = data("x");
  const Graph graph = graph_of({x}, {x});
  Session bad(std::map<std::string, std::string>{{"ge.graphRunMode", "7"}});
  EXPECT_TRUE(refused(bad.AddGraph(0, graph), "ge.graphRunMode is \"7\""));
  EXPECT_TRUE(ok(GEFinalize()));
  EXPECT_TRUE(refused(add_graph(graph), "between GEInitialize and GEFinalize"));
}

TEST_F(Ge, OnlyMixedPrecisionDropsARounding) {
  const auto x = data("x");
  const auto narrow = op::Cast().set_input_x(x).set_attr_dst_type(DT_FLOAT16);
  const auto wide = op::Cast().set_input_x(narrow).set_attr_dst_type(DT_FLOAT);
  const Graph graph = graph_of({x}, {add("sum", wide, wide)});
  const auto result_with = [&](const Options& options) {
    EXPECT_TRUE(ok(session_->AddGraph(++id_, graph, options)));
    EXPECT_TRUE(ok(run({floats({2049})})));
    return values_of(out_.at(0)).at(0);
  };
  EXPECT_EQ(result_with({}), 4096);
  EXPECT_TRUE(ok(GEInitialize({{"ge.exec.precision_mode", "allow_mix_precision"}})));
  session_ = std::make_unique<Session>(Options());
  EXPECT_EQ(result_with({}), 4098);
  EXPECT_EQ(result_with({{"ge.exec.precision_mode", "allow_fp32_to_fp16"}}), 4096);
}

TEST_F(Ge, TheEnvironmentSetsTheRounding) {
  const op::Data x("x");
  const op::Data gamma("gamma");
  const Graph graph = graph_of({x, gamma}, {op::RmsNorm().set_input_x(x).set_input_gamma(gamma)});
  // x * rstd is 1.41421, or as float16 1.41406. This weight puts a midpoint between them.
  const Floats weights{1.0009765625, 1};
  const double exact = std::numbers::sqrt2;
  const std::vector feeds{halves(Shape({2}), {64, 0}), halves(Shape({2}), weights)};
  const float rounded_once = Float16(static_cast<float>(exact * weights[0]));
  const float rounded_twice = Float16(Float16(static_cast<float>(exact)) * weights[0]);
  ASSERT_NE(rounded_once, rounded_twice);

  ASSERT_TRUE(ok(run(graph, feeds)));
  EXPECT_EQ(widened(out_[0])[0], rounded_once);
  setenv("NORMFUSE_ROUNDING", "llama", 1);
  restart();
  ASSERT_TRUE(ok(run(graph, feeds)));
  EXPECT_EQ(widened(out_[0])[0], rounded_twice);
  setenv("NORMFUSE_ROUNDING", "never", 1);
  EXPECT_TRUE(refused(GEInitialize({}), "NORMFUSE_ROUNDING"));
}

TEST_F(Ge, TheProductJudgesTheGraphAsWritten) {
  const auto x = data("x", Shape({-1}), DT_BF16);
  const auto fused = op::AddRmsNormCast("f").set_input_x1(x).set_input_x2(x).set_input_gamma(x);
  const auto norm = op::RmsNorm().set_input_x(add("sum", x, x)).set_input_gamma(x);
  const auto cast = op::Cast().set_input_x(norm).set_attr_dst_type(DT_FLOAT);
  const Tensor ones = tensor(DT_BF16, Shape({4}), std::vector<uint16_t>(4, 0x3F80));
  EXPECT_TRUE(ok(run(graph_of({x}, {fused}), {ones})));
  setenv("NORMFUSE_SOC", "kirinx90", 1);
  restart();
  EXPECT_TRUE(refused(run(graph_of({x}, {fused}), {ones}), "on kirinx90"));
  ASSERT_TRUE(ok(run(graph_of({x}, {cast}), {ones})));
  EXPECT_THAT(values_of(out_[0]), ElementsAre(1, 1, 1, 1));
}

TEST_F(Ge, ThreadsShareASessionAGraphAndAConstant) {
  const auto ten = op::Const().set_attr_value(floats({10}));
  const auto plus_ten = [&] {
    const op::Data x;
    return graph_of({x}, {add(nullptr, x, ten)});
  };
  ASSERT_TRUE(ok(session_->AddGraph(0, plus_ten())));
  std::vector<std::jthread> threads;
  for (uint32_t own = 1; own <= 4; ++own) {
    threads.emplace_back([&, own] {
      for (size_t length = 1; length <= 30; ++length) {
        ASSERT_TRUE(ok(session_->AddGraph(own, plus_ten())));
        for (const uint32_t id : {0U, own}) {
          std::vector<Tensor> out;
          ASSERT_TRUE(ok(session_->RunGraph(id, {floats(Floats(length, own))}, out)));
          EXPECT_EQ(values_of(out[0]), Floats(length, own + 10));
        }
        ASSERT_TRUE(ok(session_->RemoveGraph(own)));
      }
    });
  }
}

}  // namespace
}  // namespace ge::test
