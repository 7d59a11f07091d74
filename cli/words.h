// Reading what people type. Each function that fails says what it expected.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/stored_tensor.h"

namespace normfuse::cli {

using Names = std::vector<std::string>;

std::string lower(std::string_view text);

/// `; did you mean "RmsNorm"?` for a near miss, and else the choices, if they are few.
std::string suggest(std::string_view typed, const Names& choices);

/// The index of the choice, in any case.
std::size_t read_choice(std::string_view typed, const Names& choices);

template <class Enum>
Names names_of(Enum first, Enum last) {
  Names names;
  for (auto value = static_cast<int>(first); value <= static_cast<int>(last); ++value)
    names.push_back(text_of(static_cast<Enum>(value)));
  return names;
}

/// For an enumeration that starts at 0.
template <class Enum>
Enum read_enum(std::string_view typed, Enum last) {
  return static_cast<Enum>(read_choice(typed, names_of(Enum(), last)));
}

/// Also by short names such as bf16 and fp32.
std::optional<DType> find_dtype(std::string_view typed);
DType read_dtype(std::string_view typed);

std::int64_t read_integer(std::string_view typed);
/// Also a power of two, as 2^-10.
double read_number(std::string_view typed);

/// An empty text has no parts.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

/// 8x4096, 8,4096 or [8, 4096]; "scalar" or [] for rank 0.
Dims read_shape(std::string_view typed);
/// Where a length may be a range that doubles: 1..8x64 is 1x64, 2x64, 4x64 and 8x64.
std::vector<Dims> read_sweep(std::string_view typed);

/// "float16 [8, 4096]", with the format unless it is ND.
std::string text_of_desc(const TensorDesc& desc);

}  // namespace normfuse::cli
