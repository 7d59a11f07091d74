#include "random_data.h"

#include <cmath>

#include "normfuse/elementwise.h"
#include "words.h"

namespace normfuse::cli {
namespace {

// SplitMix64's last step.
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

float harshened(float number, DataKind kind, std::int64_t row, std::int64_t column) {
  if (kind == DataKind::outliers) return column % 97 == 3 ? 256 * number : number;
  // Mean squares from 8e-5 to 5e-9, starting at 1e-6.
  if (kind == DataKind::near_epsilon) return std::ldexp(number, -6 - int((row + 3) % 8));
  return kind == DataKind::large_mean ? number + 64 : 1024 * number;
}

}  // namespace

DataKind read_data_kind(std::string_view typed) {
  return static_cast<DataKind>(
      read_choice(typed, {"uniform", "outliers", "near_epsilon", "large_mean", "overflow"}));
}

Tensor random_tensor(const TensorDesc& desc, std::string_view name, std::uint64_t seed,
                     DataKind kind) {
  constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;
  std::uint64_t state = mix(seed);
  for (const unsigned char letter : name) state = mix(state + letter);
  const float scale = is_integer(desc.dtype) && desc.dtype != DType::boolean ? 100 : 1;
  Tensor numbers(DType::float32, desc.shape);
  const std::span<float> all = numbers.values<float>();
  for (float& number : all)
    number = scale * (static_cast<float>(mix(state += kStep) >> 40) * 0x1p-23F - 1);
  const std::int64_t cols = desc.shape.empty() ? 1 : desc.shape[desc.shape.size() - 1];
  for (std::int64_t i = 0; kind != DataKind::uniform && i < std::ssize(all); ++i)
    all[i] = harshened(all[i], kind, i / cols, i % cols);
  if (!is_integer(desc.dtype)) return cast(numbers, desc.dtype);
  return cast(cast(numbers, DType::int8, {.mode = CastMode::floor}), desc.dtype);
}

}  // namespace normfuse::cli
