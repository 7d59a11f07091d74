#include "cpu/norm_slow_path.h"

#include <cmath>

#include "normfuse/half.h"

namespace normfuse::cpu {
namespace {

template <class T>
float value_at(const NormMath& math, const Tile& tile, std::int64_t i) {
  if (!math.stores_x_first()) return tile.row<T>(kX1, 0)[i] + tile.row<T>(kX2, 0)[i];
  return tile.row<T>(kX, 0)[i];
}

template <class T>
void measure(const NormMath& math, const Tile& tile, double& sum) {
  for (std::int64_t i = 0; i < tile.cols; ++i) {
    const double v = value_at<T>(math, tile, i);
    sum += v * v;
  }
}

template <class T>
void write(const NormMath& math, const Tile& tile, double rstd) {
  for (std::int64_t i = 0; i < tile.cols; ++i) {
    const float v = value_at<T>(math, tile, i);
    // Inf in gives Inf out, where the formula would give Inf * 0. A NaN in the row still wins.
    float normalised = std::isinf(v) && rstd == 0 ? v : static_cast<float>(v * rstd);
    if (math.rounding == Rounding::llama) normalised = T(normalised);
    float gamma = math.gamma_dtype == DType::float32 ? tile.row<float>(kGamma, 0)[i]
                                                     : tile.row<T>(kGamma, 0)[i];
    if (math.gamma_offset != 0) gamma += math.gamma_offset;
    const float y = normalised * gamma;
    const T rounded(y);
    if (!math.stores_x_first()) tile.row<T>(kX, 0)[i] = T(v);
    tile.row<T>(kY, 0)[i] = rounded;
    tile.row<float>(kYFloat, 0)[i] = math.rounding == Rounding::once ? y : rounded;
  }
}

}  // namespace

void measure_slowly(const NormMath& math, const Tile& tile, double& sum) {
  (math.dtype == DType::float16 ? measure<Float16> : measure<BFloat16>)(math, tile, sum);
}

double finish_slowly(const NormMath& math, double sum) {
  return 1 / std::sqrt(sum * math.inverse_cols + math.epsilon);
}

void write_slowly(const NormMath& math, const Tile& tile, double rstd) {
  (math.dtype == DType::float16 ? write<Float16> : write<BFloat16>)(math, tile, rstd);
}

}  // namespace normfuse::cpu
