// A formula with outputs that are summed over the rows, as the gradients of weights are. The rows
// run band by band, in the order that weight_sums.h describes. Where weights differ by row, each
// row of them has bands of its own.
#include <algorithm>
#include <cstdint>

#include "core/parallel.h"
#include "cpu/rows/weight_sums.h"
#include "ops/row_kernel.h"

namespace normfuse {
namespace {

using cpu::Bands;
using cpu::WeightSums;
using formulas::Addresses;

class BandedKernel final : public RowKernel {
 public:
  BandedKernel(const RowCall& call, const PlanOptions& options)
      : RowKernel(call, options), summed_(call.operands().outputs(formulas::Extent::summed)) {
    // Fewer rows can have more bands.
    sums_bytes_ = options.max_batch == 0 ? work_.summed_bytes
                                         : summed_.size() * call.operands().weight_rows *
                                               WeightSums::most_bytes(rows_each(), work_.cols);
  }

  void run_part(BatchPart part, InputData inputs, OutputData outputs,
                const Context& context) const override {
    const Addresses base = call_.addresses(inputs, outputs);
    const std::int64_t all_weight_rows = call_.operands().weight_rows;
    const std::int64_t weight_rows =
        call_.operands().weights_have_batch ? part.of(all_weight_rows) : all_weight_rows;
    const Bands bands(call_.operands().weights_have_batch ? rows_each() : part.of(rows_each()));
    if (engine_.schedule().strip_cols != 0 && run_in_strips(bands, base, context)) return;
    const std::size_t bytes_each = WeightSums::size_bytes(bands, work_.cols);
    const auto room_of = [&](std::int64_t weight_row) {
      return Room{bands, sums_in(context) + weight_row * summed_.size() * bytes_each, work_.cols,
                  bytes_each};
    };
    parallel_ranges(
        context.pool, engine_.row_threads(), weight_rows * bands.count, [&](auto first, auto last) {
          for (std::int64_t i = first; i < last; ++i) {
            const std::int64_t weight_row = i / bands.count;
            run_band(weight_row * rows_each(), i % bands.count, base, room_of(weight_row), context);
          }
          engine_.finish_thread();
        });
    parallel_ranges(context.pool, engine_.schedule().totalling_threads, weight_rows * work_.cols,
                    [&](auto first, auto last) {
                      while (first < last) {
                        const std::int64_t start = first / work_.cols * work_.cols;
                        const std::int64_t end = std::min(start + work_.cols, last);
                        total(room_of(start / work_.cols), first - start, end - start, base, start);
                        first = end;
                      }
                    });
  }

  // The workspace holds SplitD's sums, and then each summed output's.
  std::size_t workspace_size() const override {
    return split_bytes_ + (sums_bytes_ > 0 ? kAlignment + sums_bytes_ : 0);
  }

 private:
  static constexpr std::size_t kAlignment = 64;

  // For the partial sums of `cols` columns of every summed output.
  struct Room {
    Bands bands;
    std::byte* start;
    std::int64_t cols;
    /// From one output's to the next.
    std::size_t bytes_each;
  };

  // That add to each row of the weights, as planned.
  std::int64_t rows_each() const { return call_.operands().rows_per_weight_row(); }

  std::byte* sums_in(const Context& context) const {
    std::byte* start = context.workspace.data() + split_bytes_;
    return start + (0 - reinterpret_cast<std::uintptr_t>(start)) % kAlignment;
  }

  WeightSums sums_of(std::size_t index, const Room& room) const {
    return {room.bands, work_.dtype, room.cols, room.start + index * room.bytes_each};
  }

  // Returns `base` with that block's sums in the summed outputs' places.
  Addresses start_block(Addresses base, const Room& room, std::int64_t band,
                        std::int64_t block) const {
    for (std::size_t i = 0; i < summed_.size(); ++i)
      base[summed_[i]] = sums_of(i, room).start_block(band, block);
    return base;
  }

  // Adds up the room's columns [first, last), into the outputs from their column `shift` on.
  void total(const Room& room, std::int64_t first, std::int64_t last, const Addresses& base,
             std::int64_t shift) const {
    const std::int64_t rows_in_last =
        room.bands.rows - (room.bands.count - 1) * room.bands.rows_each;
    for (std::size_t i = 0; i < summed_.size(); ++i) {
      sums_of(i, room).total(first, last, rows_in_last,
                             reinterpret_cast<float*>(base[summed_[i]]) + shift);
    }
  }

  void run_band(std::int64_t first_row, std::int64_t band, const Addresses& base, const Room& room,
                const Context& context) const {
    std::int64_t row = first_row + band * room.bands.rows_each;
    const std::int64_t last = std::min(row + room.bands.rows_each, first_row + room.bands.rows);
    for (std::int64_t block = 0; row < last; ++block, row += Bands::kBlockRows) {
      engine_.run(start_block(base, room, band, block), row,
                  std::min(row + Bands::kBlockRows, last), context);
    }
  }

  // The rows are one block, so a thread can finish one strip of columns after another in the same
  // room. False, with nothing written, if a row needs the slow path.
  bool run_in_strips(const Bands& bands, const Addresses& base, const Context& context) const {
    cpu::RowStatistics statistics;
    if (!engine_.sum_rows(base, bands.rows, statistics, context)) return false;
    const std::int64_t strip = engine_.schedule().strip_cols;
    const std::int64_t strips = (work_.cols + strip - 1) / strip;
    parallel_ranges(context.pool, engine_.tiling().threads, strips, [&](auto first, auto last) {
      for (std::int64_t column = first * strip; column < last * strip; column += strip) {
        const Room room{bands, sums_in(context) + first * strip * sizeof(float),
                        std::min(strip, work_.cols - column),
                        WeightSums::size_bytes(bands, work_.cols)};
        engine_.write_strip(start_block(base, room, 0, 0), bands.rows, statistics, column,
                            room.cols);
        total(room, 0, room.cols, base, column);
      }
      engine_.finish_thread();
    });
    return true;
  }

  formulas::OperandList summed_;
  std::size_t sums_bytes_;
};

}  // namespace

std::unique_ptr<const Kernel> plan_in_bands(const RowCall& call, const PlanOptions& options) {
  return std::make_unique<BandedKernel>(call, options);
}

}  // namespace normfuse
