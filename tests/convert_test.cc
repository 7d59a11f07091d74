// The 16-bit conversions, scalar and on every vector target, against the formats' definitions.
#include <cmath>

#include "cpu/targets.h"
#include "reference/numbers.h"
#include "support/problem.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convert_test.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/convert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Access, class From, class To>
void convert_step(Access access, const From* from, To* to) {
  VF a;
  VF b;
  Steps<T>::load(access, from, a, b);
  if constexpr (std::is_same_v<From, float>) {
    a = Steps<T>::clean_nan(a);
    b = Steps<T>::clean_nan(b);
  }
  if constexpr (std::is_same_v<From, To>) {
    Steps<T>::store_rounded(access, a, b, to);
  } else {
    Steps<T>::store(access, a, b, to);
  }
}

template <class T, class From, class To>
void convert_all(const void* from, void* to, std::size_t count) {
  const auto* source = static_cast<const From*>(from);
  auto* target = static_cast<To*>(to);
  std::size_t i = 0;
  for (; i + step_size() <= count; i += step_size()) {
    convert_step<T>(Whole(), source + i, target + i);
  }
  if (i < count) convert_step<T>(First{count - i}, source + i, target + i);
}

template <class T>
auto converter(DType from, DType to) {
  if (from != DType::float32) return convert_all<T, T, float>;
  return to != DType::float32 ? convert_all<T, float, T> : convert_all<T, float, float>;
}

}  // namespace

// From float32 to float32 rounds to `half` on the way.
void convert(DType half, const ConstTensorView& from, const TensorView& to) {
  const auto pick = half == DType::float16 ? converter<Float16> : converter<BFloat16>;
  pick(from.desc.dtype, to.desc.dtype)(from.data, to.data, from.desc.shape[0]);
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {
HWY_EXPORT(convert);
}  // namespace normfuse::cpu

namespace normfuse::test {
namespace {

template <class T>
void convert_one_by_one(const GuardedTensor& from, const GuardedTensor& to) {
  for (std::int64_t i = 0; i < from.desc().shape[0]; ++i) {
    const T half = from.desc().dtype == DType::float32 ? T(static_cast<float*>(from.data())[i])
                                                       : static_cast<T*>(from.data())[i];
    if (to.desc().dtype == DType::float32) {
      static_cast<float*>(to.data())[i] = half;
    } else {
      static_cast<T*>(to.data())[i] = half;
    }
  }
}

void expect_conversion(DType half, const GuardedTensor& from, DType to_dtype,
                       const std::vector<double>& wanted) {
  const TensorDesc desc{to_dtype, from.desc().shape};
  const Bits wanted_bits{GuardedTensor(desc).fill(wanted).bits()};
  for (const cpu::Target& target : cpu::usable_targets()) {
    const GuardedTensor to(desc);
    cpu::NORMFUSE_FOR_TARGET(convert, target)(half, from, to);
    EXPECT_TRUE(same_bits({to.bits()}, wanted_bits)) << name_of(half) << " on " << target.name;
    EXPECT_TRUE(to.gaps_untouched());
  }
  const GuardedTensor to(desc);
  (half == DType::float16 ? convert_one_by_one<Float16> : convert_one_by_one<BFloat16>)(from, to);
  EXPECT_TRUE(same_bits({to.bits()}, wanted_bits)) << name_of(half) << " one by one";
}

void expect_narrowing(DType half, const GuardedTensor& from) {
  std::vector<double> wanted = from.values();
  for (double& value : wanted) value = reference::round_to(half, value);
  expect_conversion(half, from, half, wanted);
  expect_conversion(half, from, DType::float32, wanted);
}

TEST(Convert, EveryPatternWidens) {
  std::vector<std::uint32_t> patterns(65536);
  for (std::uint32_t i = 0; i < patterns.size(); ++i) patterns[i] = i;
  for (const DType half : kHalfTypes) {
    const GuardedTensor from = GuardedTensor({half, {65536}}).fill_bits(patterns);
    expect_conversion(half, from, DType::float32, from.values());
  }
}

TEST(Convert, EveryPatternAndTieNarrows) {
  for (const DType half : kHalfTypes) {
    std::vector<std::uint32_t> inputs;
    for (std::uint32_t pattern = 0; pattern < 65536; ++pattern) {
      const double value = reference::decode(half, pattern);
      const double tie = std::isfinite(value)
                             ? value + std::copysign(reference::spacing(half, value) / 2, value)
                             : value;
      for (const double centre : {value, tie}) {
        const std::uint32_t bits = reference::encode(DType::float32, centre);
        inputs.insert(inputs.end(), {bits - 1, bits, bits + 1});
      }
    }
    expect_narrowing(half, GuardedTensor({DType::float32, {std::ssize(inputs)}}).fill_bits(inputs));
  }
}

TEST(Convert, EveryExponentOfFloat32Narrows) {
  std::vector<std::uint32_t> inputs;
  for (std::uint32_t upper = 0; upper < 65536; ++upper) {
    inputs.insert(inputs.end(), {upper << 16, upper << 16 | 0xFFFF, upper * 0x10001 ^ 0x1234});
  }
  for (const DType half : kHalfTypes) {
    expect_narrowing(half, GuardedTensor({DType::float32, {std::ssize(inputs)}}).fill_bits(inputs));
  }
}

TEST(Convert, Float64IsRoundedOnce) {
  for (const DType half : kHalfTypes) {
    const auto expect_right = [&](double value) {
      const std::uint32_t got = half == DType::float16 ? Float16(value).bits : BFloat16(value).bits;
      ASSERT_EQ(got, reference::encode(half, value)) << value;
    };
    for (std::uint32_t pattern = 0; pattern < 65536 && !HasFailure(); ++pattern) {
      const double value = reference::decode(half, pattern);
      if (!std::isfinite(value)) continue;
      const double tie = value + std::copysign(reference::spacing(half, value) / 2, value);
      for (const double near : {value, tie, std::nextafter(tie, 0), std::nextafter(tie, 2 * tie)}) {
        expect_right(near);
      }
    }
    for (const double far : {5e-324, -1e-60, 1e300, -HUGE_VAL, std::nan("")}) expect_right(far);
  }
}

TEST(Convert, Float16Edges) {
  const GuardedTensor from = GuardedTensor({DType::float32, {6}})
                                 .fill({65519, 65520, 1e10, 0x1p-25, 0x1.000002p-25, 0x1.8p-24});
  expect_conversion(DType::float16, from, DType::float16,
                    {65504, HUGE_VAL, HUGE_VAL, 0, 0x1p-24, 0x1p-23});
}

TEST(Convert, KeepsTheOrderAtEveryLength) {
  for (const DType half : kHalfTypes) {
    for (int length = 1; length <= 65; ++length) {
      std::vector<double> values(length);
      for (int i = 0; i < length; ++i) values[i] = i % 2 == 0 ? 1 + i : -100 - i;
      expect_conversion(half, GuardedTensor({half, {length}}).fill(values), DType::float32, values);
      expect_narrowing(half, GuardedTensor({DType::float32, {length}}).fill(values));
    }
  }
}

}  // namespace
}  // namespace normfuse::test
#endif
