#include "cpu/rows/weight_sums.h"

#include <algorithm>
#include <array>

#include "cpu/rows/tile.h"
#include "cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/rows/weight_sums.cc"
#include <hwy/foreach_target.h>

#include "cpu/lanes/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace normfuse::cpu::HWY_NAMESPACE {

// `older = (is_first ? 0 : older) + recent; recent = 0`, over a multiple of 16 columns.
void put_away(float* recent, double* older, std::int64_t cols, bool is_first) {
  const hn::CappedTag<double, 8> d;
  const hn::Rebind<float, decltype(d)> narrow;
  for (std::size_t i = 0; i < static_cast<std::size_t>(cols); i += hn::Lanes(d)) {
    const auto sums = hn::PromoteTo(d, hn::Load(narrow, recent + i));
    hn::Store(is_first ? sums : hn::Add(hn::Load(d, older + i), sums), d, older + i);
    hn::Store(hn::Zero(narrow), narrow, recent + i);
  }
}

}  // namespace normfuse::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace normfuse::cpu {
namespace {

HWY_EXPORT(put_away);

// Summed at a time.
constexpr std::int64_t kSlots = 256;

std::int64_t padded(std::int64_t cols) { return (cols + 15) / 16 * 16; }

std::int64_t bytes_per_band(const Bands& bands, std::int64_t cols) {
  return padded(cols) * (bands.rows_each > Bands::kBlockRows ? 12 : 4);
}

// More bands serve more threads, but each has sums to clear and to add up. With about the square
// root of the rows, both the threads and the share of that work improve with the size.
std::int64_t most_bands(std::int64_t rows) {
  std::int64_t bands = 1;
  while (bands < 256 && 32 * bands * bands <= rows) bands *= 2;
  return bands;
}

}  // namespace

Bands::Bands(std::int64_t all_rows) : rows(all_rows) {
  const std::int64_t wanted = most_bands(rows);
  const std::int64_t blocks = (rows + kBlockRows - 1) / kBlockRows;
  rows_each = std::max<std::int64_t>((blocks + wanted - 1) / wanted, 1) * kBlockRows;
  count = (rows + rows_each - 1) / rows_each;
}

std::size_t WeightSums::size_bytes(const Bands& bands, std::int64_t cols) {
  return bands.count == 0 ? 0 : static_cast<std::size_t>(bands.count * bytes_per_band(bands, cols));
}

std::size_t WeightSums::most_bytes(std::int64_t rows, std::int64_t cols) {
  return most_bands(rows) * padded(cols) * (sizeof(float) + sizeof(double));
}

std::size_t WeightSums::odd_plane(DType dtype, std::int64_t cols) {
  return dtype == DType::bfloat16 ? padded(cols) / 2 : 0;
}

WeightSums::WeightSums(const Bands& bands, DType dtype, std::int64_t cols, std::byte* memory)
    : bands_(bands), cols_(cols), odd_plane_(odd_plane(dtype, cols)), memory_(memory) {}

float* WeightSums::block_sums(std::int64_t band) const {
  return reinterpret_cast<float*>(memory_ + band * bytes_per_band(bands_, cols_));
}

double* WeightSums::band_sums(std::int64_t band) const {
  return reinterpret_cast<double*>(block_sums(band) + padded(cols_));
}

std::byte* WeightSums::start_block(std::int64_t band, std::int64_t block) const {
  float* recent = block_sums(band);
  if (block == 0) {
    std::fill_n(recent, padded(cols_), 0.0F);
  } else {
    // It has no multiplication, so every target gives the same bits.
    NORMFUSE_FOR_TARGET(put_away, usable_targets().front())
    (recent, band_sums(band), padded(cols_), block == 1);
  }
  return reinterpret_cast<std::byte*>(recent);
}

void WeightSums::total(std::int64_t first, std::int64_t last, std::int64_t rows_in_last,
                       float* to) const {
  const std::int64_t most = odd_plane_ != 0 ? 2 * kSlots : kSlots;
  for (std::int64_t count = 0; first < last; first += count) {
    count = std::min(most, last - first);
    if (odd_plane_ == 0) {
      total_slots(first, count, rows_in_last, to + first);
      continue;
    }
    std::array<float, kSlots> leading;
    std::array<float, kSlots> following;
    total_slots(slot_of_column(first, odd_plane_), (count + 1) / 2, rows_in_last, leading.data());
    total_slots(slot_of_column(first + 1, odd_plane_), count / 2, rows_in_last, following.data());
    for (std::int64_t i = 0; i < count / 2; ++i) {
      to[first + 2 * i] = leading[i];
      to[first + 2 * i + 1] = following[i];
    }
    if (count % 2 != 0) to[first + count - 1] = leading[count / 2];
  }
}

void WeightSums::total_slots(std::int64_t first, std::int64_t count, std::int64_t rows_in_last,
                             float* to) const {
  if (bands_.count == 1 && rows_in_last <= Bands::kBlockRows) {
    std::copy_n(block_sums(0) + first, count, to);
    return;
  }
  std::array<double, kSlots> sums;
  std::fill_n(sums.begin(), count, 0.0);
  for (std::int64_t band = 0; band < bands_.count; ++band) {
    const float* recent = block_sums(band) + first;
    if ((band + 1 < bands_.count ? bands_.rows_each : rows_in_last) > Bands::kBlockRows) {
      const double* older = band_sums(band) + first;
      for (std::int64_t i = 0; i < count; ++i) sums[i] += older[i] + recent[i];
    } else {
      for (std::int64_t i = 0; i < count; ++i) sums[i] += recent[i];
    }
  }
  for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(sums[i]);
}

}  // namespace normfuse::cpu
#endif
