// Where a tensor comes from: a file, random numbers, or the command line itself.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "files/raw.h"
#include "random_data.h"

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
  RawLayout raw_layout{};
  DataKind data_kind = DataKind::uniform;
  /// Gets the files that hold more than the tensor.
  std::vector<std::string>* shared_files = nullptr;
};

/// `text` is FILE, FILE:TENSOR, FILE:DTYPE:SHAPE, random:DTYPE:SHAPE or values:DTYPE:NUMBERS.
Operand load(const std::string& text, const SourceContext& context);

bool is_random(const std::string& text);

Operand random_operand(const TensorDesc& desc, const SourceContext& context);

/// The text for `load` of the tensor of that name in a folder, a safetensors file or an index, if
/// any.
std::optional<std::string> find_in(const std::string& place, const std::string& name);

}  // namespace normfuse::cli
