#include <cmath>
#include <nlohmann/json.hpp>

#include "support/problem.h"

namespace normfuse::test {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;

std::vector<std::string> entry_names(const Json& entries) {
  std::vector<std::string> names;
  for (const Json& entry : entries) names.push_back(entry.at("name"));
  return names;
}

TEST(Manifest, HasAnEntryPerProductAndDtype) {
  const Json products = Json::parse(manifest("AddRmsNormCast")).at("products");
  EXPECT_EQ(products.size(), 5);
  EXPECT_THAT(entry_names(products.at("ascend910b")),
              ElementsAre("AddRmsNormCast_fp16", "AddRmsNormCast_bf16"));
  EXPECT_THAT(entry_names(products.at("kirin9030")), ElementsAre("AddRmsNormCast_fp16"));
  const Json& entry = products.at("ascend950").at(1);
  EXPECT_EQ(
      entry.at("inputs").at(2),
      Json::parse(
          R"({"name": "gamma", "optional": false, "dtypes": ["bfloat16"], "formats": ["ND"], "shape": [-2]})"));
  EXPECT_EQ(entry.at("outputs").at(0).at("dtypes"), Json::array({"float32"}));
  EXPECT_EQ(entry.at("attributes"),
            Json::parse(R"({"epsilon": 1e-6, "rounding": "unfused", "gamma_offset": 0})"));
  EXPECT_EQ(Json::parse(manifest("LayerNormWithStride")).at("products").size(), 2);
}

TEST(Manifest, GivesAFixedRank) {
  const Json entry = Json::parse(manifest("InterleaveRope")).at("products").at("ascend910b").at(0);
  EXPECT_EQ(entry.at("outputs").at(0).at("shape"), Json::array({-1, -1, -1, -1}));
}

TEST(Manifest, EveryOperatorHasOne) {
  EXPECT_GE(operators().size(), 14);
  for (const std::string_view op : operators()) EXPECT_EQ(Json::parse(manifest(op)).at("name"), op);
  EXPECT_TRUE(refused([] { manifest("Nothing"); }, ErrorCode::unknown_operator, "TransData"));
}

TEST(Manifest, AUsersTextStaysText) {
  const std::string text = std::string("\", \"x\": [\\u0041\n\t") + '\0' + "é";
  register_operator(
      Prototype("Quoted", text)
          .output(Port("y", "\xFF")
                      .dtypes({DType::int8})
                      .shape_from([](const Signature& /*call*/) { return Dims(); }, text))
          .attribute(AttributeSpec("label", AttributeKind::string, text).default_to(text))
          .attribute(AttributeSpec("most", AttributeKind::floating, "")
                         .at_most(HUGE_VAL)
                         .default_to(HUGE_VAL))
          .planner(
              [](const Signature& /*call*/, const PlanOptions& /*options*/) { return nullptr; }));
  const Json json = Json::parse(manifest("Quoted"));
  EXPECT_EQ(json.at("description"), text);
  EXPECT_EQ(json.at("outputs").at(0).at("description"), "\uFFFD");
  EXPECT_EQ(json.at("products").at("kirinx90").at(0).at("attributes"),
            (Json{{"label", text}, {"most", "inf"}}));
  EXPECT_TRUE(
      refused([] { call("Quoted", {}); }, ErrorCode::unsupported, "no kernel for this call"));
}

}  // namespace
}  // namespace normfuse::test
