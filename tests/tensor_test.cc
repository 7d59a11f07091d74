// Tensors that own their memory.
#include "support/problem.h"

namespace normfuse::test {
namespace {

std::uintptr_t address_of(const Tensor& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.data());
}

TEST(Tensor, IsAligned) {
  for (int length = 1; length < 20; ++length) {
    EXPECT_EQ(address_of(Tensor(DType::int8, {length})) % 64, 0);
  }
  EXPECT_EQ(address_of(Tensor(DType::float32, {1024, 1025})) % (2 << 20), 0) << "for huge pages";
}

TEST(Tensor, Sizes) {
  EXPECT_EQ(Tensor(DType::float64, {}).size_bytes(), 8);
  const Tensor from_vector(DType::bfloat16, std::vector<std::int64_t>{3, 5});
  EXPECT_EQ(from_vector.values<BFloat16>().size(), 15);
  EXPECT_EQ(Tensor(DType::float16, {3, 0}).size_bytes(), 0);
}

TEST(Tensor, MovesItsMemory) {
  Tensor first(DType::int32, {2});
  first.values<std::int32_t>()[1] = 7;
  Tensor second(DType::float32, {100});
  second = std::move(first);
  const Tensor third(std::move(second));
  EXPECT_EQ(third.values<std::int32_t>()[1], 7);
}

TEST(Tensor, RefusesWhatItCannotHold) {
  const Tensor halves(DType::float16, {2});
  EXPECT_TRUE(refused([&] { halves.values<BFloat16>(); }, ErrorCode::invalid_dtype,
                      "asked for as bfloat16, but are float16"));
  EXPECT_TRUE(refused([] { Tensor(DType::none, {2}).data(); }, ErrorCode::invalid_dtype, "none"));
  EXPECT_TRUE(refused([] { Tensor(DType::int8, {-1}).data(); }, ErrorCode::invalid_shape, "[-1]"));
  EXPECT_TRUE(refused([] { Tensor(DType::int8, {1}, Format::nd, {DeviceKind::cuda}).data(); },
                      ErrorCode::unsupported, "cuda:0"));
  EXPECT_TRUE(refused(
      [] {
        Tensor(DType::int8, {kMaxLength, kMaxLength}).data();
      },
      ErrorCode::out_of_memory, "no memory"));
}

}  // namespace
}  // namespace normfuse::test
