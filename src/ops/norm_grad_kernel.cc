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
        dbeta_bytes_(bytes_of(cpu::kDBetaSums)) {}

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    const cpu::Addresses base = call_.addresses(inputs, outputs);
    const WeightSums dgamma = sums_in(context, 0, dgamma_bytes_);
    const WeightSums dbeta = sums_in(context, dgamma_bytes_, dbeta_bytes_);

    parallel_ranges(context.threads, engine_.row_threads(), bands_.count,
                    [&](auto first, auto last) {
                      for (std::int64_t band = first; band < last; ++band) {
                        run_band(band, base, dgamma, dbeta, context);
                      }
                      engine_.finish_thread();
                    });

    const std::int64_t rows_in_last = work_.rows - (bands_.count - 1) * bands_.rows_each;
    const auto threads = static_cast<int>(std::min<std::size_t>(
        engine_.tiling().threads, (dgamma_bytes_ + dbeta_bytes_) / kSumBytesPerThread));
    parallel_ranges(context.threads, threads, work_.cols, [&](auto first, auto last) {
      dgamma.total(first, last, rows_in_last, reinterpret_cast<float*>(base[cpu::kDGammaSums]));
      dbeta.total(first, last, rows_in_last, reinterpret_cast<float*>(base[cpu::kDBetaSums]));
    });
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

  WeightSums sums_in(const Context& context, std::size_t offset, std::size_t bytes) const {
    if (bytes == 0) return {bands_, work_.dtype, work_.cols, nullptr};
    std::byte* start = context.workspace.data() + split_bytes_;
    start += (0 - reinterpret_cast<std::uintptr_t>(start)) % kAlignment;
    return {bands_, work_.dtype, work_.cols, start + offset};
  }

  void run_band(std::int64_t band, cpu::Addresses base, const WeightSums& dgamma,
                const WeightSums& dbeta, const Context& context) const {
    std::int64_t row = band * bands_.rows_each;
    const std::int64_t last = std::min(row + bands_.rows_each, work_.rows);
    for (std::int64_t block = 0; row < last; ++block, row += Bands::kBlockRows) {
      base[cpu::kDGammaSums] = dgamma.start_block(band, block);
      base[cpu::kDBetaSums] = dbeta.start_block(band, block);
      engine_.run(base, row, std::min(row + Bands::kBlockRows, last), context);
    }
  }

  NormCall call_;
  Bands bands_;
  NormWork work_;
  cpu::RowEngine engine_;
  std::size_t split_bytes_;
  std::size_t dgamma_bytes_;
  std::size_t dbeta_bytes_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_norm_grad(const NormCall& call, const PlanOptions& options) {
  return std::make_unique<NormGradKernel>(call, options);
}

}  // namespace normfuse
