// Choosing among the kernels of a forward formula. What can be chosen here is what is compiled.
#pragma once

#include <algorithm>

#include "core/float_dispatch.h"
#include "cuda/row_kernels.h"

namespace normfuse::cuda {

template <class F, class T, Source kSource, RowAccess kAccess, bool kQuantises = false>
Entry find_stage(RowStage stage) {
  using Whole = Variant<F, T, kSource, kAccess, kQuantises>;
  if (stage == RowStage::whole_rows) return entry_of<WholeRows<Whole>>();
  // Split rows are rare, and not worth a kernel of their own for the plain case.
  constexpr RowAccess kSplit = std::min(kAccess, RowAccess::packed);
  if constexpr (F::Fast::kStatistic.exists) {
    if (stage == RowStage::sum_parts) return entry_of<SumParts<Variant<F, T, kSource, kSplit>>>();
  }
  if constexpr (F::Fast::kStatistic.exists || !Whole::kTakesWholeRows)
    return entry_of<WriteParts<Variant<F, T, kSource, kSplit, kQuantises>>>();
  return nullptr;
}

}  // namespace normfuse::cuda
