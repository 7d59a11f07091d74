// Inputs whose rows are not dense. A block of rows is copied at once, so that a transposed input
// is read along its cache lines and not across them.
#include <algorithm>

#include "cpu/layouts/matrix_copy.h"
#include "cpu/layouts/strided_walk.h"
#include "cpu/rows/engine.h"

namespace normfuse::cpu {

// Out of line, so that only a run that gathers has the copies on its stack.
[[gnu::noinline]] void RowEngine::gather_groups(const Addresses& base, std::int64_t first,
                                                std::int64_t last, const CodeWeights* code_weights,
                                                std::byte* room) const {
  alignas(64) std::array<std::byte, kGatherBytes> memory;
  Addresses held{};
  while (first < last) {
    Tile block = layout_.run_at(base, first, std::min(last, first + schedule_.gathered_rows));
    block.code_weights = code_weights;
    first += block.rows;
    std::byte* next = memory.data();
    for (const Operand input : gathered_) {
      const bool is_shared = operands_.extents[input] == Extent::weights;
      const Rows copy{next, is_shared ? 0 : gathered_row_bytes(block.cols * column_bytes_[input])};
      if (!is_shared || held[input] != block.data[input])
        gather_rows(input, block.rows_of(input), is_shared ? 1 : block.rows, copy);
      held[input] = block.data[input];
      block.place(input, copy);
      next += (is_shared ? 1 : schedule_.gathered_rows) *
              gathered_row_bytes(block.cols * column_bytes_[input]);
    }
    run_evenly_spaced(block, base, first, room);
  }
}

void RowEngine::gather_rows(Operand input, Rows from, std::int64_t rows, Rows to) const {
  const TensorDesc& desc = *operands_.descs[input];
  if (operands_.row_axes == 1) {
    RunPrefetcher none;
    return find_matrix_copier(target_, size_of(desc.dtype))(
        {from.first, from.stride_bytes, broadcast_stride_bytes(desc, 1), to.first, to.stride_bytes,
         rows, operands_.cols},
        none);
  }
  for (std::int64_t row = 0; row < rows; ++row)
    gather(desc, operands_.row_axes, from.row(row), 0, operands_.cols, to.row(row));
}

}  // namespace normfuse::cpu
