#include "cpu/slow_row.h"

#include <cmath>
#include <limits>

#include "normfuse/half.h"

namespace normfuse::cpu {
namespace {

float load(DType dtype, const std::byte* row, std::int64_t i) {
  if (dtype == DType::float16) return reinterpret_cast<const Float16*>(row)[i];
  if (dtype == DType::bfloat16) return reinterpret_cast<const BFloat16*>(row)[i];
  return reinterpret_cast<const float*>(row)[i];
}

void store(DType dtype, std::byte* row, std::int64_t i, float value) {
  if (dtype == DType::float16) {
    reinterpret_cast<Float16*>(row)[i] = Float16(value);
  } else if (dtype == DType::bfloat16) {
    reinterpret_cast<BFloat16*>(row)[i] = BFloat16(value);
  } else {
    reinterpret_cast<float*>(row)[i] = value;
  }
}

float round_to(DType dtype, float value) {
  if (dtype == DType::float16) return Float16(value);
  return dtype == DType::bfloat16 ? BFloat16(value) : value;
}

}  // namespace

float SlowRow::read(const Tile& piece, Operand operand, std::int64_t i, float absent) const {
  return math_.has(operand) ? load(math_.dtypes[operand], piece.data[operand], i) : absent;
}

float SlowRow::value(const Tile& piece, std::int64_t i) const {
  if (!math_.stores_x_last()) return load(math_.dtype(), piece.values(math_).first, i);
  return (read(piece, kX1, i) + read(piece, kX2, i)) + read(piece, kBias, i);
}

float SlowRow::gamma(const Tile& piece, std::int64_t i) const {
  const float weight = read(piece, kGamma, i, 1);
  return math_.gamma_offset != 0 ? weight + math_.gamma_offset : weight;
}

double SlowRow::saved_normalised(const Tile& piece, std::int64_t i) const {
  return (double{read(piece, kX1, i)} - read(piece, kMean, 0, 0)) * read(piece, kRstd, 0);
}

void SlowRow::sum(const Tile& piece) {
  for (std::int64_t i = 0; i < piece.cols; ++i) {
    const double term =
        math_.backward ? double{read(piece, kDy, i)} * gamma(piece, i) : value(piece, i) - mean_;
    sum_ += term;
    products_ += term * (math_.backward ? saved_normalised(piece, i) : term);
  }
}

void SlowRow::finish() {
  const double mean = math_.centred ? sum_ / math_.cols : 0;
  const double mean_product = products_ / math_.cols;
  if (math_.backward) {
    mean_g_ = mean;
    // Inf gives a whole row of NaN, rather than a mix of both.
    mean_gh_ =
        std::isfinite(mean_product) ? mean_product : std::numeric_limits<double>::quiet_NaN();
  } else if (math_.centred && stages_done_ == 0) {
    mean_ = mean;
  } else {
    correction_ = std::isfinite(mean_) ? mean : 0;
    const double variance = mean_product - mean * mean;
    rstd_ = 1 / std::sqrt((variance < 0 ? 0 : variance) + math_.epsilon);
  }
  sum_ = products_ = 0;
  ++stages_done_;
}

void SlowRow::write(const Tile& piece) const {
  for (std::int64_t i = 0; i < piece.cols; ++i) {
    if (math_.backward) {
      write_backward(piece, i);
    } else {
      write_forward(piece, i);
    }
  }
}

void SlowRow::write_forward(const Tile& piece, std::int64_t i) const {
  const DType dtype = math_.dtype();
  const float v = value(piece, i);
  // Inf in gives Inf out, where the formula would give Inf * 0. A NaN in the row still wins.
  float h = std::isinf(v) && rstd_ == 0 ? v : static_cast<float>((v - mean_ - correction_) * rstd_);
  if (math_.rounding == Rounding::llama) h = round_to(dtype, h);
  const auto y = static_cast<float>(double{h} * gamma(piece, i) + read(piece, kBeta, i));
  if (math_.stores_x_last()) store(dtype, piece.data[kX], i, v);
  store(dtype, piece.data[kY], i, y);
  if (math_.has(kYFloat)) {
    piece.row<float>(kYFloat, 0)[i] = math_.rounding == Rounding::once ? y : round_to(dtype, y);
  }
}

void SlowRow::write_backward(const Tile& piece, std::int64_t i) const {
  const double dy = read(piece, kDy, i);
  const double h = saved_normalised(piece, i);
  const auto accumulate = [&](Operand sums, double term) {
    if (!math_.has(sums)) return;
    float& sum = piece.row<float>(sums, 0)[math_.slot_of(i)];
    sum = static_cast<float>(sum + term);
  };
  accumulate(kDGammaSums, dy * h);
  accumulate(kDBetaSums, dy);
  if (!math_.has(kDx)) return;
  const double dx = (dy * gamma(piece, i) - mean_g_ - h * mean_gh_) * read(piece, kRstd, 0) +
                    read(piece, kDResidual, i);
  store(math_.dtype(), piece.data[kDx], i, static_cast<float>(dx));
}

}  // namespace normfuse::cpu
