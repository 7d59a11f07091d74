// A prototype and its formula that disagree are an error, never an ignored argument.
#include "ops/norm_ports.h"
#include "ops/row_kernel.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

Prototype bare_norm(const std::string& name) {
  return Prototype(name, "").input(activation("x", "")).output(result({"x"}, "y", ""));
}

TEST(RowBinding, RefusesWhatTheFormulaWouldIgnore) {
  const auto is_refused = [](const Prototype& prototype, const std::string& name) {
    return refused([&] { on_rows(prototype, cpu::kRmsNorm); }, ErrorCode::invalid_prototype,
                   "has " + name + ", which the formula RmsNorm would ignore");
  };
  EXPECT_TRUE(is_refused(bare_norm("a_Norm").input(weights("x", "bias", "")), "bias"));
  EXPECT_TRUE(is_refused(bare_norm("a_Norm").output(mean_of("x")), "mean"));
  EXPECT_TRUE(is_refused(
      bare_norm("a_Norm").attribute(AttributeSpec("p", AttributeKind::floating, "")), "p"));
}

TEST(RowBinding, RefusesACallThatTheGeneralFormLacks) {
  register_operator(
      on_rows(bare_norm("binding_Wide").input(like("x", "up", "").dtypes({DType::float16})),
              cpu::kGatedActivation));
  const TensorDesc x{DType::bfloat16, {2, 8}};
  EXPECT_EQ(Plan("binding_Wide", {x, x}).tiling().cols, 16);
  EXPECT_TRUE(refused(
      [&] {
        Plan("binding_Wide", {x, {DType::float16, {2, 8}}});
      },
      ErrorCode::invalid_prototype, "general form"));
}

TEST(DTypeDispatch, RefusesADTypeThatItLacks) {
  EXPECT_THROW(tiling_key(DType::int16, TilingMode::normal), Error);
  formulas::Facts call{.dtype = DType::int16};
  EXPECT_THROW(cpu::kRmsNorm.find_slow_passes(call), Error);
  EXPECT_THROW(cpu::kRmsNorm.find_fast_passes(cpu::usable_targets().front(), call, {}), Error);
}

TEST(DTypeNamedBy, NeedsAnAttributeThatNamesItsDTypes) {
  const auto with = [](const Port& y, const AttributeSpec& attribute) {
    return refused(
        [&] {
          register_operator(Prototype("named_DType", "")
                                .input(activation("x", ""))
                                .output(Port(y).shape_of("x").dtype_named_by("dtype"))
                                .attribute(attribute)
                                .kernel([](auto&&...) {}));
        },
        ErrorCode::invalid_prototype, "dtype");
  };
  const Port any = Port("y", "").dtypes(kFloatTypes);
  EXPECT_TRUE(with(any, axes_attribute()));
  EXPECT_TRUE(with(any, dtype_attribute())) << "it is optional, and there is no dtype_of";
  EXPECT_TRUE(with(Port("y", "").dtype_of("x").dtypes(kHalfTypes), dtype_attribute()));
}

}  // namespace
}  // namespace normfuse::test
