// Where a tensor comes from: a file, random numbers, or the command line itself.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "normfuse/tensor.h"

namespace normfuse::cli {

/// A tensor that is ready for the library. Its data is null while only its desc is wanted.
struct Operand {
  Operand() = default;
  explicit Operand(Tensor tensor);
  Operand(ConstTensorView of, std::shared_ptr<const void> holder)
      : view(of), owner(std::move(holder)) {}

  bool is_given() const { return view.desc.dtype != DType::none; }
  /// In memory of its own, row-major and aligned.
  Tensor copy() const;

  ConstTensorView view;
  std::shared_ptr<const void> owner;
};

struct SourceContext {
  /// The port's. It picks the tensor of a safetensors file that names none, and seeds random data.
  std::string name;
  std::uint64_t seed = 0;
  bool needs_data = true;
  /// What a raw file is if the text does not say.
  std::optional<TensorDesc> raw_desc{};
};

/// `text` is FILE, FILE:TENSOR, FILE:DTYPE:SHAPE, random:DTYPE:SHAPE or values:DTYPE:NUMBERS.
Operand load(const std::string& text, const SourceContext& context);

bool is_random(const std::string& text);

/// Uniform in [-1, 1), or in [-100, 100) for integers, then cast. The same on every machine.
Operand random_operand(const TensorDesc& desc, const SourceContext& context);

}  // namespace normfuse::cli
