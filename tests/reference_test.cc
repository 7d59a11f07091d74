// The oracle itself, against values known from the formats, and its check against wrong results.
#include <cmath>

#include "reference/numbers.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

using reference::decode;
using reference::encode;

TEST(Reference, KnownPatterns) {
  EXPECT_EQ(encode(DType::float16, 1), 0x3C00);
  EXPECT_EQ(encode(DType::float16, -65519), 0xFBFF);
  EXPECT_EQ(encode(DType::float16, 65520), 0x7C00);
  EXPECT_EQ(encode(DType::float16, 0x1.8p-24), 2);
  EXPECT_EQ(encode(DType::bfloat16, 1 + 0x1p-8), 0x3F80);
  EXPECT_EQ(encode(DType::bfloat16, 1 + 0x3p-8), 0x3F82);
  EXPECT_EQ(encode(DType::float32, 0.1), 0x3DCCCCCD);
  EXPECT_EQ(decode(DType::bfloat16, 0x8001), -0x1p-133);
  EXPECT_TRUE(std::isnan(decode(DType::float16, 0x7C01)));
}

TEST(Reference, EveryPatternRoundTrips) {
  for (const DType dtype : kHalfTypes) {
    for (std::uint32_t bits = 0; bits < 65536; ++bits) {
      if (std::isnan(decode(dtype, bits))) continue;
      ASSERT_EQ(encode(dtype, decode(dtype, bits)), bits);
    }
  }
}

TEST(Reference, WrongResultsAreCaught) {
  const Problem problem = problem_of(DType::bfloat16, {4}, {1}, {1}, {1.5});
  const auto accepts = [&](std::size_t output, double value) {
    Tensors outputs = problem.run();
    outputs[output].fill({value});
    return static_cast<bool>(accurate(outputs, problem.expected()));
  };
  EXPECT_TRUE(accepts(kOutY2, 1.5 + 0x1p-7));
  EXPECT_FALSE(accepts(kOutY2, 1.5 + 0x2p-7));
  EXPECT_FALSE(accepts(kOutY2, std::nan("")));
  EXPECT_FALSE(accepts(kOutY1, HUGE_VAL));
  EXPECT_FALSE(accepts(kOutX, 2 + 0x1p-6));
  EXPECT_FALSE(accepts(kOutRstd, 0.5 + 0x1p-20));
}

}  // namespace
}  // namespace normfuse::test
