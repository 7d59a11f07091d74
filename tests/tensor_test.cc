// Tensors that own their memory.
#include <atomic>
#include <thread>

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

TEST(Tensor, LargeMemoryIsKeptUpToABoundUntilReleased) {
  constexpr std::int64_t kMiB = 1 << 20;
  release_memory();
  const void* first = Tensor(DType::int8, {19, kMiB}).data();
  {
    Tensor grown(DType::int8, {20, kMiB});
    EXPECT_EQ(grown.data(), first);
    grown.values<std::int8_t>().back() = 1;
    EXPECT_NE(Tensor(DType::int8, {20, kMiB}).data(), first);
  }
  EXPECT_EQ(release_memory(), 40 * kMiB);
  EXPECT_EQ(release_memory(), 0);

  for (const auto& [mebibytes, count, kept] :
       {std::array{128, 5, 512}, {4, 40, 128}, {513, 1, 0}}) {
    std::vector<Tensor> many(count);
    for (Tensor& tensor : many) tensor = Tensor(DType::int8, {mebibytes, kMiB});
    many.clear();
    EXPECT_EQ(release_memory(), kept * kMiB);
  }
}

TEST(Tensor, ThreadsNeverGetTheSameKeptMemory) {
  std::atomic<int> intact = 0;
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&, id] {
      for (int round = 0; round < 2000; ++round) {
        Tensor tensor(DType::int32, {1 << 20});
        volatile std::int32_t& mark = tensor.values<std::int32_t>()[0];
        mark = id;
        std::this_thread::yield();
        intact += mark == id;
      }
    });
  }
  threads.clear();
  EXPECT_EQ(intact, 8000);
}

TEST(Tensor, RefusesWhatItCannotHold) {
  const Tensor halves(DType::float16, {2});
  EXPECT_TRUE(refused([&] { halves.values<BFloat16>(); }, ErrorCode::invalid_dtype,
                      "asked for as bfloat16, but are float16"));
  EXPECT_TRUE(refused([] { Tensor(DType::none, {2}).data(); }, ErrorCode::invalid_dtype, "none"));
  EXPECT_TRUE(refused([] { Tensor(DType::int8, {-1}).data(); }, ErrorCode::invalid_shape, "[-1]"));
  EXPECT_TRUE(refused(
      [] {
        Tensor(DType::int8, {1}, Format::nd, {DeviceKind::cuda, 99}).data();
      },
      ErrorCode::unsupported, "cuda:99"));
  EXPECT_TRUE(refused(
      [] {
        Tensor(DType::int8, {kMaxLength, kMaxLength}).data();
      },
      ErrorCode::out_of_memory, "no memory"));
}

}  // namespace
}  // namespace normfuse::test
