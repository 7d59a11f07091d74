#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "reference/mappings.h"
#include "reference/numbers.h"
#include "support/dtypes.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum DType;
using reference::Exact;
using Raw = std::vector<std::uint64_t>;
using testing::ElementsAre;

const std::vector kAllTypes =
    is_on_cpu() ? std::vector(kAllDTypes.begin(), kAllDTypes.end())
                : std::vector{float32, float16, bfloat16, float8_e4m3fn, float8_e5m2};
const std::vector kCastModes{CastMode::none,  CastMode::rint,  CastMode::floor, CastMode::ceil,
                             CastMode::round, CastMode::trunc, CastMode::odd};

bool is_float(DType dtype) { return !is_integer(dtype); }

bool agree(Exact a, Exact b) {
  return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
}

void check_cast(const GuardedTensor& x, DType to, CastOptions options, Placement placement = {}) {
  const DType from = x.desc().dtype;
  const Raw given = x.raw();
  Raw right;
  const auto judge = [&](const GuardedTensor& y) {
    const Raw got = y.raw();
    ASSERT_TRUE(from != to || got == given);
    if (from == to || got == right) return;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Exact wanted =
          reference::cast(reference::exact_value(from, given[i]), from, to, options);
      if (agree(reference::exact_value(to, got[i]), wanted) && (to != boolean || got[i] <= 1))
        continue;
      FAIL() << "0x" << std::hex << given[i] << " to " << name_of(to) << " by "
             << name_of(options.mode) << (options.saturate ? ", saturating," : "") << " gave 0x"
             << got[i] << ", not " << std::hexfloat << wanted;
    }
    right = got;
  };
  run_everywhere("Cast", {x},
                 {{"dtype", to}, {"mode", options.mode}, {"saturate", options.saturate}}, judge,
                 placement);
}

// Every tie of every narrower type lies at some binade, with one bit set below a run of zeros.
template <class Float, class Bits>
Raw floats_around_ties() {
  constexpr int kFraction = std::numeric_limits<Float>::digits - 1;
  Raw all;
  for (const int exponent :
       {-1074, -1022, -151, -150, -149, -148, -135, -134, -133, -127, -126, -26, -25,
        -24,   -23,   -18,  -17,  -16,  -15,  -14,  -11,  -10,  -9,   -7,   -6,  -2,
        -1,    0,     1,    6,    7,    8,    14,   15,   16,   22,   23,   24,  30,
        31,    32,    51,   52,   62,   63,   64,   127,  128,  1023}) {
    const auto power = std::bit_cast<Bits>(std::ldexp(Float(1), exponent));
    for (int place = 0; place < kFraction; ++place) {
      const Bits half = Bits{1} << place;
      for (const Bits tie : {Bits{0}, half, Bits(3 * half), Bits((Bits{1} << kFraction) - half)}) {
        for (const Bits beside :
             {Bits(power + tie - 1), Bits(power + tie), Bits(power + tie + 1)}) {
          all.insert(all.end(), {beside, Bits(beside ^ ~(~Bits{0} >> 1))});
        }
      }
    }
  }
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Raw integers_around_ties(int width) {
  Raw all;
  for (int top = 0; top < width; ++top) {
    for (int place = 0; place <= top; ++place) {
      const std::uint64_t power = std::uint64_t{1} << top;
      const std::uint64_t half = std::uint64_t{1} << place;
      for (const std::uint64_t tie : {power + half, power + 3 * half, 2 * power - half}) {
        all.insert(all.end(), {tie - 1, tie, tie + 1, 0 - tie, ~tie, 1 - tie});
      }
    }
  }
  return all;
}

Raw hard_values(DType dtype) {
  if (dtype == float64) return floats_around_ties<double, std::uint64_t>();
  if (dtype == float32) return floats_around_ties<float, std::uint32_t>();
  if (size_of(dtype) > 2) return integers_around_ties(8 * static_cast<int>(size_of(dtype)));
  Raw every_pattern(std::size_t{1} << (8 * size_of(dtype)));
  std::iota(every_pattern.begin(), every_pattern.end(), 0);
  return every_pattern;
}

void check_all_modes(DType from, const Raw& values, const std::vector<DType>& results) {
  const GuardedTensor x = GuardedTensor({from, {std::ssize(values)}}).fill_raw(values);
  for (const DType to : results) {
    for (const CastMode mode : kCastModes) {
      if ((mode == CastMode::odd && !is_float(to)) || (mode > CastMode::rint && is_float8(to)))
        continue;
      for (const bool saturate : {false, true}) check_cast(x, to, {mode, saturate});
      if (testing::Test::HasFailure()) return;
    }
  }
}

class CastFrom : public testing::TestWithParam<DType> {};

TEST_P(CastFrom, EveryPatternOrTieToEveryDtypeInEveryMode) {
  const Raw values = hard_values(GetParam());
  if (is_long_run() || size_of(GetParam()) != 2)
    return check_all_modes(GetParam(), values, kAllTypes);
  // Every pattern to nearest. In the other modes, every seventh and the powers of two.
  const GuardedTensor x = GuardedTensor({GetParam(), {std::ssize(values)}}).fill_raw(values);
  for (const DType to : kAllTypes) check_cast(x, to, {});
  Raw some = values;
  std::erase_if(some, [](std::uint64_t bits) { return bits % 7 != 0 && bits % 128 != 0; });
  check_all_modes(GetParam(), some, kAllTypes);
}

TEST(Cast, ToFloat8RoundsOnceAndOverflowsToNan) {
  const auto narrowed = [](const std::vector<double>& values, CastOptions options) {
    const Tensor y =
        cast(GuardedTensor({float32, {std::ssize(values)}}).fill(values), float8_e4m3fn, options);
    return std::vector<float>(y.values<Float8E4M3FN>().begin(), y.values<Float8E4M3FN>().end());
  };
  using testing::IsNan;
  EXPECT_THAT(narrowed(std::vector(67, 1.0634765625), {}), testing::Each(1.125));
  const std::vector<double> large{448, 464, 465, -1000, HUGE_VAL};
  EXPECT_THAT(narrowed(large, {}), ElementsAre(448, 448, IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(narrowed(large, {.saturate = true}), ElementsAre(448, 448, 448, -448, IsNan()));
  EXPECT_TRUE(refused([&] { narrowed({1}, {CastMode::trunc}); }, ErrorCode::invalid_attribute,
                      "rounds only to nearest"));
  for (int code = 0; code < 256; ++code) {
    EXPECT_TRUE(agree(Float8E4M3FN{std::uint8_t(code)}, reference::decode(float8_e4m3fn, code)));
    EXPECT_TRUE(agree(Float8E5M2{std::uint8_t(code)}, reference::decode(float8_e5m2, code)));
  }
}

TEST_P(CastFrom, KeepsTheOrderAtEveryKindOfLength) {
  const DType from = GetParam();
  const Raw sentinels = is_float(from) && from != float64
                            ? Raw{reference::encode(from, 3), reference::encode(from, -7), 0}
                        : from == float64 ? Raw{std::bit_cast<std::uint64_t>(3.0),
                                                std::bit_cast<std::uint64_t>(-7.0), 0}
                                          : Raw{3, 7, 0};
  for (const int length : {1, 63, 64, 65, 1500}) {
    for (const Raw& values : {Raw{sentinels[0], sentinels[1]}, sentinels}) {
      const GuardedTensor x = GuardedTensor({from, {length}}).fill_raw(values);
      for (const DType to : kAllTypes)
        check_cast(x, to, {}, {.at_end = length % 2 == 1, .gap = length % 4});
    }
  }
}

std::string name_of_test(const testing::TestParamInfo<DType>& test) {
  return std::string(name_of(test.param));
}

INSTANTIATE_TEST_SUITE_P(, CastFrom, testing::ValuesIn(kAllTypes), name_of_test);

class CastToHalf : public testing::TestWithParam<DType> {};

TEST_P(CastToHalf, AtAndBesideEveryTie) {
  const DType from = GetParam();
  for (const DType to : kHalfTypes) {
    Raw values;
    for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
      const double inner = reference::decode(to, bits);
      const bool ends_a_binade = (bits + 1) % 128 < 2;
      if (!std::isfinite(inner) || !(is_long_run() || ends_a_binade || bits % 7 == 0)) continue;
      const double middle = inner + std::copysign(reference::spacing(to, inner) / 2, inner);
      const std::uint64_t tie =
          from == float64 ? std::bit_cast<std::uint64_t>(middle) : reference::encode(from, middle);
      values.insert(values.end(), {tie - 1, tie, tie + 1});
    }
    check_all_modes(from, values, {to});
  }
}

INSTANTIATE_TEST_SUITE_P(, CastToHalf,
                         testing::ValuesIn(is_on_cpu() ? std::vector{float32, float64}
                                                       : std::vector{float32}),
                         name_of_test);

template <class T, class From>
std::vector<T> cast_of(const std::vector<From>& values, CastOptions options = {}) {
  const Tensor result =
      cast({values.data(), {kDTypeOf<From>, {std::ssize(values)}}}, kDTypeOf<T>, options);
  return {result.values<T>().begin(), result.values<T>().end()};
}

TEST(Cast, KnownValues) {
  std::vector<int> bits;
  for (const Float16 half :
       cast_of<Float16, float>({65519, 65520, 1e10, 0x1p-25, 0x1.000002p-25, 0x1.8p-24}))
    bits.push_back(half.bits);
  EXPECT_THAT(bits, ElementsAre(0x7BFF, 0x7C00, 0x7C00, 0, 1, 2));
  EXPECT_EQ(float(cast_of<BFloat16, float>({1 + 3.0 / 512})[0]), 1.0078125);
  EXPECT_EQ(float(cast_of<Float16, float>({1e10}, {.saturate = true})[0]), 65504);

  const auto whole = [](CastMode mode) {
    return cast_of<std::int32_t, float>({2.5, -2.5}, {mode});
  };
  EXPECT_THAT(whole(CastMode::none), ElementsAre(2, -2));
  EXPECT_THAT(whole(CastMode::floor), ElementsAre(2, -3));
  EXPECT_THAT(whole(CastMode::ceil), ElementsAre(3, -2));
  EXPECT_THAT(whole(CastMode::round), ElementsAre(3, -3));
  EXPECT_THAT(whole(CastMode::trunc), ElementsAre(2, -2));

  std::vector<double> ties;
  ties.reserve(kCastModes.size());
  for (const CastMode mode : kCastModes)
    ties.push_back((cast_of<Float16, float>({0.5 + 0x1p-12}, {mode})[0] - 0.5) * 0x1p11);
  EXPECT_THAT(ties, ElementsAre(0, 0, 0, 1, 1, 0, 1));

  EXPECT_THAT((cast_of<std::int8_t, float>({300, -300, NAN})), ElementsAre(127, -128, 0));
  EXPECT_THAT((cast_of<std::int8_t, std::int32_t>({300, -300})), ElementsAre(44, -44));
  EXPECT_THAT((cast_of<std::int8_t, std::int32_t>({300, -300}, {.saturate = true})),
              ElementsAre(127, -128));
  EXPECT_THAT((cast_of<std::int64_t, double>({0x1p63, -1e300})), ElementsAre(INT64_MAX, INT64_MIN));
}

TEST(Cast, WhateverTheCallersRoundingModeAndTraps) {
  for (const DType from : {float64, float32, int64}) {
    const Raw values = hard_values(from);
    const GuardedTensor x = GuardedTensor({from, {std::ssize(values)}}).fill_raw(values);
    for (const DType to : {float32, float16, int32, int64}) {
      for (const CastMode mode : {CastMode::rint, CastMode::round}) {
        const Tensor usual = cast(x, to, {mode});
        std::fesetround(FE_UPWARD);
        std::feclearexcept(FE_ALL_EXCEPT);
        feenableexcept(FE_ALL_EXCEPT);
        const Tensor result = cast(x, to, {mode});
        std::fesetenv(FE_DFL_ENV);
        EXPECT_EQ(std::memcmp(result.data(), usual.data(), usual.size_bytes()), 0);
      }
    }
  }
}

TEST(Cast, RandomViews) {
  std::mt19937 random = seeded_random();
  for (int round = 0; round < 150; ++round) {
    Dims shape;
    for (std::size_t axes = random() % 4; axes > 0; --axes)
      shape.push_back(1 + std::int64_t(random() % 4));
    if (round % 8 != 0)
      shape.push_back(std::int64_t(round % 3 == 0 ? 64 * (random() % 12) : random() % 700));
    const DType from = kAllTypes[random() % kAllTypes.size()];
    Raw values(1009);
    for (std::uint64_t& value : values) value = std::uint64_t{random()} << 32 | random();
    check_cast(GuardedTensor({from, shape, random_strides(shape, random)}).fill_raw(values),
               kAllTypes[random() % kAllTypes.size()], {});
  }
}

TEST(Cast, InPlaceBetweenDtypesOfOneSize) {
  for (const auto& [from, to] :
       {std::pair(float16, bfloat16), {int32, float32}, {float64, int64}, {int16, float16}}) {
    const GuardedTensor x = GuardedTensor({from, {5000}}).fill_raw(hard_values(from));
    const GuardedTensor apart({to, {5000}});
    call_into("Cast", {x}, {apart}, {{"dtype", to}});
    call_into("Cast", {x}, {{x.data(), apart.desc()}}, {{"dtype", to}});
    EXPECT_EQ(x.raw(), apart.raw());
  }
}

TEST(Cast, Errors) {
  const GuardedTensor x({float32, {4}});
  const GuardedTensor y({float16, {4}});
  const ErrorCode attribute = ErrorCode::invalid_attribute;
  EXPECT_TRUE(refused([&] { cast(x, int8, {CastMode::odd}); }, attribute, "needs a float dtype"));
  EXPECT_TRUE(refused([&] { cast(x, none); }, attribute, "must be float64, float32"));
  EXPECT_TRUE(refused([&] { call("Cast", {x}); }, attribute, "dtype is not given"));
  EXPECT_TRUE(refused(
      [&] {
        call_into("Cast", {x}, {y}, {{"dtype", int8}});
      },
      ErrorCode::invalid_dtype, "y has dtype float16, but must have int8"));
  EXPECT_TRUE(refused(
      [&] {
        call_into("Cast", {x}, {{x.data(), y.desc()}}, {{"dtype", float16}});
      },
      ErrorCode::overlap, "y overlaps x"));
  EXPECT_TRUE(refused(
      [&] {
        Plan("Cast", {x.desc()}, {}, {{"dtype", int8}}, {.mode = TilingMode::split_d}).tiling();
      },
      ErrorCode::unsupported, "no tiling mode SplitD"));
  EXPECT_TRUE(x.untouched() && y.untouched());
}

}  // namespace
}  // namespace normfuse::test
