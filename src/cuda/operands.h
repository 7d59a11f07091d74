// Finding a formula's operands.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "cuda/kernels.h"
#include "cuda/offsets.h"

namespace normfuse::cuda {

/// A RowVariant, as a type. `Both` is one of the pairs in formulas.h.
template <class Both, class T, Source kSource, RowAccess kAccess, bool kEndsInCodes = false>
struct Variant : Both {
  using Element = T;
  static constexpr int kOutputs = int(Both::Fast::kOperands) - int(Both::Fast::kInputs);
  static constexpr bool kCentred = Both::Fast::kStatistic.is_centred;
  static constexpr bool kPacked = kAccess != RowAccess::any;
  static constexpr bool kPlain = kAccess == RowAccess::plain;
  static constexpr bool kQuantises = kEndsInCodes;
  static constexpr bool kIsPaired = Both::Fast::kPairing != formulas::Pairing::none;
  static constexpr bool kTakesWholeRows = kQuantises || kIsPaired;
  static constexpr formulas::Form kForm = [] {
    if constexpr (kPlain)
      return Both::Fast::kPlain.with_x(kSource);
    else if constexpr (kPacked)
      return Both::Fast::kOnGpu.with_x(kSource);
    else
      return Both::Fast::kGeneral.with_x(kSource);
  }();
};

/// One row of each operand, from a column on.
template <class Of>
struct Operands {
  static constexpr Operand kCount = Of::Fast::kOperands;
  static constexpr Operand kScales = kCount + 2;
  using Starts = std::array<std::byte*, kCount>;

  /// Where each operand's row starts. The compiler works out only those that are used, so a phase
  /// that asks for its own holds no register for another's.
  NORMFUSE_DEVICE Starts starts() const { return starts_of(std::make_index_sequence<kCount>()); }

  /// For one thread of the row's first part.
  NORMFUSE_DEVICE void store_statistics(float mean, float rstd) const {
    store_statistic(kCount, rstd);
    if constexpr (Of::kCentred) store_statistic(kCount + 1, mean);
  }

  NORMFUSE_DEVICE bool has(Operand operand) const {
    return arguments.tensors[operand].data != nullptr;
  }

  NORMFUSE_DEVICE std::byte* start_of(Operand operand) const {
    constexpr Operand kLead = first_input(Of::kForm.source);
    const auto& [data, row_stride] = arguments.tensors[operand];
    const bool is_even = (Of::kPlain && operand != kLead) || (arguments.uneven >> operand & 1) == 0;
    if (is_even) return data + row * row_stride;
    return data + offset_of(arguments.walks[operand], row);
  }

  const RowArguments& arguments;
  std::int64_t row;
  std::int64_t first;

 private:
  template <Operand... kAll>
  NORMFUSE_DEVICE Starts starts_of(std::index_sequence<kAll...> /*all*/) const {
    return {kIsWeights<kAll> ? arguments.tensors[kAll].data : start_of(kAll)...};
  }

  template <Operand kOperand>
  static constexpr bool kIsWeights = Of::kForm.extents[kOperand] == formulas::Extent::weights;

  NORMFUSE_DEVICE void store_statistic(Operand operand, float value) const {
    if (has(operand)) *reinterpret_cast<float*>(start_of(operand)) = value;
  }
};

/// What the rows of both kinds of lanes tell a formula.
template <class Of>
struct RowBase {
  using Element = typename Of::Element;
  static constexpr formulas::Form kForm = Of::kForm;

  NORMFUSE_DEVICE const formulas::Settings& settings() const { return operands.arguments.settings; }
  NORMFUSE_DEVICE DType dtype(Operand operand) const { return operands.arguments.dtypes[operand]; }

  template <Operand kOperand, class U>
  NORMFUSE_DEVICE U* place() const {
    return reinterpret_cast<U*>(starts[kOperand]) + operands.first;
  }

  const Operands<Of>& operands;
  typename Operands<Of>::Starts starts = operands.starts();
};

}  // namespace normfuse::cuda
