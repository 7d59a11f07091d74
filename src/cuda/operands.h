// Finding a norm's operands.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/kernels.h"
#include "cuda/offsets.h"

namespace normfuse::cuda {

/// A NormVariant, as a type.
template <class T, bool kIsCentred, bool kHasSum, NormLayout kLayout>
struct Form {
  using Element = T;
  static constexpr bool kCentred = kIsCentred;
  static constexpr bool kAdds = kHasSum;
  static constexpr bool kPacked = kLayout != NormLayout::any;
  static constexpr bool kPlain = kLayout == NormLayout::plain;
};

/// One row of each operand, from a column on.
template <class F>
struct Operands {
  using T = typename F::Element;

  NORMFUSE_DEVICE bool has(NormOperand operand) const {
    const bool is_possible = operand == kX        ? F::kAdds
                             : operand == kYFloat ? F::kAdds && !F::kCentred && sizeof(T) == 2
                             : operand == kBias
                                 ? F::kAdds && F::kCentred && !F::kPlain
                                 : F::kCentred || (operand != kMean && operand != kBeta);
    return is_possible &&
           ((F::kPlain && operand >= kGamma) || arguments.tensors[operand].data != nullptr);
  }
  /// For gamma, beta and the bias.
  NORMFUSE_DEVICE bool is_float32(NormOperand operand) const {
    return sizeof(T) == 4 || (!F::kPlain && (arguments.in_float32 >> operand & 1) != 0);
  }

  /// For an operand that is there.
  template <class U = T>
  NORMFUSE_DEVICE U* place(NormOperand operand) const {
    return reinterpret_cast<U*>(start_of(operand)) + first;
  }
  NORMFUSE_DEVICE const std::byte* weights(NormOperand operand) const {
    return has(operand) ? start_of(operand) + first * (is_float32(operand) ? 4 : 2) : nullptr;
  }

  /// For one thread of the row's first part.
  NORMFUSE_DEVICE void store_statistics(float mean, float rstd) const {
    if (has(kRstd)) *reinterpret_cast<float*>(start_of(kRstd)) = rstd;
    if (has(kMean)) *reinterpret_cast<float*>(start_of(kMean)) = mean;
  }

  NORMFUSE_DEVICE std::byte* start_of(NormOperand operand) const {
    const auto& [data, row_stride] = arguments.tensors[operand];
    if (operand >= kGamma) return data;
    const bool is_even = (F::kPlain && operand != kX1) || (arguments.uneven >> operand & 1) == 0;
    if (is_even) return data + row * row_stride;
    return data + offset_of(arguments.walks[operand], row);
  }

  const NormArguments& arguments;
  std::int64_t row;
  std::int64_t first;
};

}  // namespace normfuse::cuda
