// Random tensors, which are the same on every machine.
#pragma once

#include <cstdint>
#include <string_view>

#include "normfuse/tensor.h"

namespace normfuse::cli {

/// All but the first are harsher than it, each for other faults.
enum class DataKind : std::uint8_t { uniform, outliers, near_epsilon, large_mean, overflow };

DataKind read_data_kind(std::string_view typed);

/// Uniform in [-1, 1), or in [-100, 100) for integers, then changed as the kind says, and cast.
Tensor random_tensor(const TensorDesc& desc, std::string_view name, std::uint64_t seed,
                     DataKind kind);

}  // namespace normfuse::cli
