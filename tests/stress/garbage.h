// Valid calls with up to two things spoilt, and what they must give if they are accepted.
#pragma once

#include <optional>
#include <random>

#include "support/problem.h"

namespace normfuse::test {

class Garbage {
 public:
  explicit Garbage(std::uint32_t seed) : random_(seed), faults_left_(below(3)) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  /// Whether to spoil the next thing.
  bool strikes();

  std::int64_t integer();
  double number();
  /// Mostly a sound one.
  double epsilon() { return strikes() ? number() : 0.125; }
  /// Sound inputs for any operator but LayerNormWithStride. Rows have a multiple of `unit`
  /// elements.
  std::vector<TensorDesc> inputs_for(const std::string& op, std::int64_t unit = 1);
  TensorDesc spoilt(TensorDesc desc, bool has_strides = true);

  /// Random values, or for an output the filler. A desc that no memory could serve has no data.
  TensorView place(const TensorDesc& desc, bool is_output = false);
  /// Whether no byte of the outputs has changed.
  bool wrote_nothing() const;

 private:
  DType dtype() { return static_cast<DType>(below(12)); }

  std::mt19937 random_;
  std::size_t faults_left_;
  Tensors inputs_;
  Tensors outputs_;
};

/// Holds the first few outputs, or all, against the float64 reference.
testing::AssertionResult is_right(const std::string& op, const std::vector<ConstTensorView>& inputs,
                                  const std::vector<ConstTensorView>& outputs,
                                  Attributes attributes);

/// `attempt` returns whether the call was accepted, and both answers must be common.
/// --gtest_random_seed=N tries other garbage.
void try_garbage(int count, const std::function<bool(Garbage&)>& attempt);

}  // namespace normfuse::test
