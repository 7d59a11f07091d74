// An operator's call, and the ways to run and judge it.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "normfuse/normfuse.h"
#include "reference/norms.h"
#include "support/device.h"
#include "support/effort.h"

namespace normfuse {

// For GoogleTest's messages.
void PrintTo(const Dims& dims, std::ostream* out);  // NOLINT(readability-identifier-naming)

namespace test {

using Bits = std::vector<std::vector<std::uint32_t>>;

inline const std::vector<DType> kHalfTypes{DType::float16, DType::bfloat16};
inline const std::vector<DType> kFloatTypes{DType::float32, DType::float16, DType::bfloat16};
inline const std::vector<Rounding> kRoundings{Rounding::unfused, Rounding::llama, Rounding::once};
inline const std::vector<Activation> kActivations{Activation::silu, Activation::sigmoid,
                                                  Activation::gelu, Activation::gelu_tanh};
inline const std::vector<TilingMode> kModes{TilingMode::normal, TilingMode::split_d,
                                            TilingMode::merge_n, TilingMode::single_n,
                                            TilingMode::multi_n};

/// Where AddRmsNormCast's outputs stand.
enum : std::size_t { kOutY1, kOutY2, kOutRstd, kOutX };

struct Problem {
  Tensors inputs;
  reference::Settings options{};
  std::string op = "AddRmsNormCast";

  Attributes attributes() const;
  Plan plan(const Tensors& outputs = {}, const PlanOptions& how = {}) const;
  Tensors new_outputs(Placement placement = {}) const;
  /// Also expects that no byte outside the outputs' elements changes.
  void run_into(const Tensors& outputs, const PlanOptions& how = {},
                ThreadPool* pool = nullptr) const;
  Tensors run(const PlanOptions& how = {}, ThreadPool* pool = nullptr) const;
  std::vector<reference::Expected> expected() const;
  std::string name() const;
};

/// Seeded, normally distributed values.
GuardedTensor random_tensor(const TensorDesc& desc, std::uint32_t seed, double scale = 1);

Problem random_problem(DType dtype, std::int64_t rows, std::int64_t cols,
                       const reference::Settings& options = {}, double scale = 1);

/// Any operator's inputs, with or without the optional ones. A gradient's statistics are the true
/// ones.
Problem random_problem(const std::string& op, DType dtype, const Dims& shape,
                       const reference::Settings& options = {}, bool with_optional = true,
                       double scale = 1);

/// Puts the statistics of a gradient's x among its inputs.
void set_statistics(Problem& gradient);

/// Each list is repeated to fill its tensor.
Problem problem_of(DType dtype, const Dims& shape, const std::vector<double>& x1,
                   const std::vector<double>& x2, const std::vector<double>& gamma,
                   const reference::Settings& options = {});

/// Calls `body` for each 16-bit dtype and rounding.
void for_each_arithmetic(const std::function<void(DType, Rounding)>& body);

/// Calls `body` as `for_each_target` does, in each tiling mode that can be forced.
void for_each_variant(const Variant& body);

Bits bits_of(const Tensors& tensors);
testing::AssertionResult same_bits(const Bits& got, const Bits& wanted);
testing::AssertionResult accurate(const Tensors& outputs,
                                  const std::vector<reference::Expected>& expected);

/// Expects every variant to be accurate, and to have the bits of the others that it must match.
/// Returns the outputs on the best target.
Tensors check_everywhere(const Problem& problem);

/// Expects an Error with that code, whose message contains `text`.
testing::AssertionResult refused(const std::function<void()>& action, ErrorCode code,
                                 const std::string& text);

}  // namespace test
}  // namespace normfuse
