// A norm's gradient: the row engine, run band by band so that the weight gradients have an order.
#include <algorithm>
#include <cstdint>

#include "core/parallel.h"
#include "cpu/weight_sums.h"
#include "ops/norm_call.h"

namespace normfuse {
namespace {

using cpu::Bands;
using cpu::WeightSums;

constexpr std::size_t kAlignment = 64;
constexpr std::size_t kSumBytesPerThread = 128 << 10;
constexpr std::int64_t kStripCols = 16384;
// With more, the traffic of the sums no longer shows.
constexpr std::int64_t kMostRowsInStrips = Bands::kBlockRows / 2;

// Of both weight gradients.
struct Sums {
  // Returns `base` with that block's sums in the gradients' places.
  cpu::Addresses start_block(cpu::Addresses base, std::int64_t band, std::int64_t block) const {
    base[cpu::kDGammaSums] = dgamma.start_block(band, block);
    base[cpu::kDBetaSums] = dbeta.start_block(band, block);
    return base;
  }

  // Into the gradients at `base`, from the column `shift` on.
  void total(std::int64_t first, std::int64_t last, std::int64_t rows_in_last,
             const cpu::Addresses& base, std::int64_t shift) const {
    const auto to = [&](cpu::Operand gradient) {
      return base[gradient] != nullptr ? reinterpret_cast<float*>(base[gradient]) + shift : nullptr;
    };
    dgamma.total(first, last, rows_in_last, to(cpu::kDGammaSums));
    dbeta.total(first, last, rows_in_last, to(cpu::kDBetaSums));
  }

  WeightSums dgamma;
  WeightSums dbeta;
};

class NormGradKernel final : public Kernel {
 public:
  NormGradKernel(const NormCall& call, const PlanOptions& options)
      : call_(call),
        bands_(call.work().rows),
        work_(call.work(bands_.count)),
        engine_(call.make_engine(work_, options)),
        split_bytes_(may_split(work_, options) ? cpu::RowEngine::split_workspace_size(work_.cols)
                                               : 0),
        dgamma_bytes_(bytes_of(cpu::kDGammaSums)),
        dbeta_bytes_(bytes_of(cpu::kDBetaSums)),
        goes_in_strips_(work_.rows <= kMostRowsInStrips &&
                        dgamma_bytes_ + dbeta_bytes_ > std::size_t(caches().level2) / 2 &&
                        engine_.is_one_tile()) {}

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    const cpu::Addresses base = call_.addresses(inputs, outputs);
    if (goes_in_strips_ && run_in_strips(base, context)) return;
    const Sums sums = sums_in(context, 0, work_.cols);

    parallel_ranges(context.pool, engine_.row_threads(), bands_.count, [&](auto first, auto last) {
      for (std::int64_t band = first; band < last; ++band) {
        run_band(band, base, sums, context);
      }
      engine_.finish_thread();
    });

    const std::int64_t rows_in_last = work_.rows - (bands_.count - 1) * bands_.rows_each;
    const auto threads = static_cast<int>(std::min<std::size_t>(
        engine_.tiling().threads, (dgamma_bytes_ + dbeta_bytes_) / kSumBytesPerThread));
    parallel_ranges(context.pool, threads, work_.cols,
                    [&](auto first, auto last) { sums.total(first, last, rows_in_last, base, 0); });
  }

  Tiling tiling() const override { return engine_.tiling(); }

  std::size_t workspace_size() const override {
    const std::size_t sums = dgamma_bytes_ + dbeta_bytes_;
    return split_bytes_ + (sums > 0 ? kAlignment + sums : 0);
  }

 private:
  std::size_t bytes_of(cpu::Operand sums) const {
    return call_.has(sums) ? WeightSums::size_bytes(bands_, work_.cols) : 0;
  }

  // For `cols` columns, in the room of those from `first` on.
  Sums sums_in(const Context& context, std::int64_t first, std::int64_t cols) const {
    const auto place = [&](std::size_t offset, std::size_t bytes) -> WeightSums {
      if (bytes == 0) return {bands_, work_.dtype, cols, nullptr};
      std::byte* start = context.workspace.data() + split_bytes_;
      start += (0 - reinterpret_cast<std::uintptr_t>(start)) % kAlignment;
      return {bands_, work_.dtype, cols, start + offset + first * sizeof(float)};
    };
    return {place(0, dgamma_bytes_), place(dgamma_bytes_, dbeta_bytes_)};
  }

  // With one block of rows, sums that outgrow the cache need not be kept: a thread uses the same
  // room for one strip of columns after another. False, with nothing written, if a row is slow.
  bool run_in_strips(const cpu::Addresses& base, const Context& context) const {
    cpu::RowStatistics statistics;
    if (!engine_.sum_rows(base, statistics, context)) return false;
    const std::int64_t strips = (work_.cols + kStripCols - 1) / kStripCols;
    parallel_ranges(context.pool, engine_.tiling().threads, strips, [&](auto first, auto last) {
      for (std::int64_t column = first * kStripCols; column < last * kStripCols;
           column += kStripCols) {
        const std::int64_t count = std::min(kStripCols, work_.cols - column);
        const Sums sums = sums_in(context, first * kStripCols, count);
        engine_.write_columns(sums.start_block(base, 0, 0), statistics, column, count);
        sums.total(0, count, work_.rows, base, column);
      }
      engine_.finish_thread();
    });
    return true;
  }

  void run_band(std::int64_t band, const cpu::Addresses& base, const Sums& sums,
                const Context& context) const {
    std::int64_t row = band * bands_.rows_each;
    const std::int64_t last = std::min(row + bands_.rows_each, work_.rows);
    for (std::int64_t block = 0; row < last; ++block, row += Bands::kBlockRows)
      engine_.run(sums.start_block(base, band, block), row, std::min(row + Bands::kBlockRows, last),
                  context);
  }

  NormCall call_;
  Bands bands_;
  NormWork work_;
  cpu::RowEngine engine_;
  std::size_t split_bytes_;
  std::size_t dgamma_bytes_;
  std::size_t dbeta_bytes_;
  bool goes_in_strips_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_norm_grad(const NormCall& call, const PlanOptions& options) {
  return std::make_unique<NormGradKernel>(call, options);
}

}  // namespace normfuse
