#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "formulas/form.h"
#include "normfuse/tensor.h"
#include "support/inline_vector.h"

namespace normfuse::formulas {

using Addresses = std::array<std::byte*, kMostOperands>;
using OperandList = InlineVector<Operand, kMostOperands>;

/// A call's tensors: the formula's inputs, then its outputs, then the statistics rstd and mean.
/// In a call that quantises, the scales come last. There the first result has the dtype in which
/// the formula gives it, but the desc and the address of the codes.
struct OperandTable : Facts {
  Operand mean() const { return rstd + 1; }
  Operand scales() const { return rstd + 2; }
  Operand size() const { return rstd + (quantises ? 3 : 2); }
  std::int64_t element_bytes(Operand operand) const {
    return static_cast<std::int64_t>(size_of(dtypes[operand]));
  }

  std::int64_t rows_per_weight_row() const { return rows == 0 ? 0 : rows / weight_rows; }

  bool is_input(Operand operand) const {
    return operand == kX ? source == Source::read : operand < first_output;
  }

  /// Those of that extent that the call has.
  OperandList inputs(Extent extent) const { return select(extent, true); }
  OperandList outputs(Extent extent) const { return select(extent, false); }

  /// What the pass that writes stores along the rows.
  OperandList written_last() const {
    OperandList list;
    for (const Operand output : outputs(Extent::along_row)) {
      if (output != kX || source == Source::made) list.push_back(output);
    }
    return list;
  }

  /// Null for an operand that is left out.
  std::array<const TensorDesc*, kMostOperands> descs{};
  Operand first_output = 0;
  /// The input whose shape x has.
  Operand lead = 0;
  /// The axes in front of a row that are longer than 1, with the one to step along first.
  InlineVector<std::size_t, kMaxRank> walk;
  /// How many rows the summed outputs have. The walk finishes one before it starts the next.
  std::int64_t weight_rows = 1;
  /// So a run with a smaller batch has fewer of those, and not fewer rows for each.
  bool weights_have_batch = false;
  std::size_t row_axes = 0;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  bool quantises = false;
  /// How many columns share a scale.
  std::int64_t group_cols = 0;

 private:
  OperandList select(Extent extent, bool of_inputs) const {
    OperandList list;
    for (Operand i = 0; i < size(); ++i) {
      if (has(i) && extents[i] == extent && is_input(i) == of_inputs) list.push_back(i);
    }
    return list;
  }
};

}  // namespace normfuse::formulas
