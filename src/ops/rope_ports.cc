#include "ops/rope_ports.h"

#include <algorithm>
#include <utility>

#include "normfuse/rope.h"
#include "ops/common.h"
#include "prototype/checked_call.h"
#include "support/fail.h"

namespace normfuse {
namespace {

void check_angles(const Signature& call, const std::string& name) {
  const Dims& x = call.input(name).shape;
  const Dims& cos = call.input("cos").shape;
  const auto refuse = [&](const auto&... parts) {
    call.refuse(ErrorCode::invalid_shape, concat(parts...));
  };
  const std::int64_t turned = turned_cols(call, x);
  const std::int64_t width = x[x.size() - 1];
  if (turned != kUnknownLength && turned % 2 != 0) {
    if (turned == width)
      refuse(name, " has shape ", x, ", but the length that is turned must be even");
    call.refuse(ErrorCode::invalid_attribute,
                concat("rotary_dim is ", turned, ", but must be even"));
  }
  if (width != kUnknownLength && turned > width)
    refuse(name, " has shape ", x, ", but must end in at least rotary_dim, which is ", turned);
  const std::int64_t angles = cos[cos.size() - 1];
  if (turned != kUnknownLength && angles != kUnknownLength && angles != turned &&
      angles != turned / 2) {
    refuse("cos has shape ", cos, ", but must end in ", turned, " or ", turned / 2, " to turn ",
           turned, " columns; rotary_dim says how many are turned");
  }
  const auto broadcasts = [](std::int64_t own, std::int64_t wanted) {
    return own == 1 || own == wanted || own == kUnknownLength || wanted == kUnknownLength;
  };
  if (cos.size() > x.size() ||
      !std::equal(cos.begin(), cos.end() - 1, x.end() - cos.size(), broadcasts))
    refuse("cos has shape ", cos, ", but its leading axes must broadcast to those of ", name, " ",
           x);
}

}  // namespace

Port heads(std::string name, std::string description) {
  return Port(std::move(name), std::move(description))
      .dtypes(float_types())
      .rank(1, kMaxRank)
      .dense_rows();
}

Prototype with_angles(Prototype prototype, const std::string& x) {
  return prototype
      .input(Port("cos", "One for each turned column or pair. Its other axes broadcast.")
                 .dtype_of(x)
                 .dtypes({DType::float32})
                 .rank(1, kMaxRank)
                 .dense_rows())
      .input(Port("sin", "As cos.").dtype_of("cos").shape_of("cos").dense_rows())
      .attribute(choice_attribute<RopeStyle>("style", "Which columns make a pair.",
                                             {RopeStyle::half, RopeStyle::pairs})
                     .default_to(RopeStyle::half))
      .attribute(AttributeSpec("rotary_dim", AttributeKind::integer,
                               "How many columns are turned, if not all. It is even.")
                     .optional()
                     .at_least(2))
      .check_shapes([x](const Signature& call) { check_angles(call, x); });
}

std::int64_t turned_cols(const Signature& call, const Dims& x) {
  const std::vector<AttributeRules>& all = CheckedCall::behind(call).rules.attributes;
  const bool is_given = std::ranges::count(all, "rotary_dim", &AttributeRules::name) > 0 &&
                        call.is_given("rotary_dim");
  return is_given ? call.attribute<std::int64_t>("rotary_dim") : x[x.size() - 1];
}

}  // namespace normfuse
