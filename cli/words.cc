#include "words.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "support/text.h"

namespace normfuse::cli {
namespace {

// Levenshtein's.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = std::exchange(diagonal, row[j]) + (letter == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string plain(std::string_view name) {
  std::string text = lower(name);
  std::erase_if(text, [](char letter) { return letter == '_' || letter == '-'; });
  return text.starts_with("aclnn") ? text.substr(5) : text;
}

template <class Number>
std::optional<Number> find_number(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::vector<std::string_view> lengths_in(std::string_view typed) {
  std::string_view text = trimmed(typed);
  if (text.empty()) refuse("the shape is missing; write it like 8x4096, or scalar");
  if (text == "scalar") return {};
  if ((text.starts_with('[') && text.ends_with(']')) ||
      (text.starts_with('(') && text.ends_with(')'))) {
    text = trimmed(text.substr(1, text.size() - 2));
    if (text.size() > 1 && text.ends_with(',')) text.remove_suffix(1);
  }
  // With both, a comma could be a separator of thousands.
  return split(text, text.find_first_of("xX") != std::string_view::npos ? "xX" : ",");
}

std::uint64_t read_length(std::string_view text, std::string_view shape) {
  const std::optional<std::uint64_t> length = find_number<std::uint64_t>(text);
  if (!length) refuse(excerpt(shape), " is no shape; write it like 8x4096");
  return *length;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string lowered(text);
  std::ranges::transform(lowered, lowered.begin(), to_lower);
  return lowered;
}

std::string suggest(std::string_view typed, const Names& choices) {
  constexpr std::size_t kMostListed = 16;
  const std::string wanted = plain(typed);
  const std::string* best = nullptr;
  std::size_t least = std::max<std::size_t>(wanted.size() / 3, 1) + (wanted.size() > 3 ? 2 : 1);
  for (const std::string& choice : choices) {
    const std::string candidate = plain(choice);
    if (candidate.size() > wanted.size() + 64) continue;
    const bool is_start = wanted.size() >= 3 && candidate.starts_with(wanted);
    const std::size_t edits = std::min(distance(wanted, candidate), is_start ? 1 : least);
    if (edits < least) {
      best = &choice;
      least = edits;
    }
  }
  if (best != nullptr) return concat("; did you mean ", excerpt(*best), "?");
  Names listed;
  for (std::size_t i = 0; i < std::min(choices.size(), kMostListed); ++i)
    listed.push_back(excerpt(choices[i]));
  if (choices.size() > kMostListed) listed.push_back(concat(choices.size() - kMostListed, " more"));
  return choices.empty() ? "" : concat("; the choices are ", join(listed, " and "));
}

std::size_t read_choice(std::string_view typed, const Names& choices) {
  const auto found = std::ranges::find(choices, lower(trimmed(typed)), lower);
  if (found == choices.end()) refuse(excerpt(typed), " is unknown", suggest(typed, choices));
  return found - choices.begin();
}

std::optional<DType> find_dtype(std::string_view typed) {
  using enum DType;
  static const std::map<std::string, DType> short_names{
      {"fp64", float64},         {"f64", float64},     {"fp32", float32}, {"f32", float32},
      {"fp16", float16},         {"f16", float16},     {"half", float16}, {"bf16", bfloat16},
      {"e4m3fn", float8_e4m3fn}, {"e5m2", float8_e5m2}};
  const std::string name = lower(trimmed(typed));
  if (short_names.contains(name)) return short_names.at(name);
  const Names names = names_of(float64, kAllDTypes.back());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<DType>(static_cast<int>(float64) + (found - names.begin()));
}

DType read_dtype(std::string_view typed) {
  if (const std::optional<DType> dtype = find_dtype(typed)) return *dtype;
  refuse(excerpt(typed), " is no dtype",
         suggest(typed, names_of(DType::float64, kAllDTypes.back())));
}

std::int64_t read_integer(std::string_view typed) {
  if (const auto number = find_number<std::int64_t>(typed)) return *number;
  refuse(excerpt(typed), " is no whole number of 64 bits");
}

double read_number(std::string_view typed) {
  if (const auto number = find_number<double>(typed)) return *number;
  if (const auto exponent =
          find_number<std::int8_t>(typed.starts_with("2^") ? typed.substr(2) : ""))
    return std::ldexp(1.0, *exponent);
  refuse(excerpt(typed), " is no number; write it like 0.5, 1e-5 or 2^-10");
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; !text.empty() && start <= text.size();
       start += parts.back().size() + 1)
    parts.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  return parts;
}

Dims read_shape(std::string_view typed) {
  std::vector<std::uint64_t> lengths;
  for (const std::string_view text : lengths_in(typed)) lengths.push_back(read_length(text, typed));
  return checked_shape(lengths);
}

std::vector<Dims> read_sweep(std::string_view typed) {
  constexpr std::size_t kMostShapes = 4096;
  std::vector<Dims> shapes(1);
  for (const std::string_view text : lengths_in(typed)) {
    const std::size_t dots = text.find("..");
    const std::uint64_t first = read_length(text.substr(0, dots), typed);
    const std::uint64_t last =
        dots == std::string_view::npos ? first : read_length(text.substr(dots + 2), typed);
    checked_shape(std::vector{last});
    if (first > last || (first == 0 && last > 0))
      refuse(excerpt(text), " must rise, from 1 or more");
    std::vector<Dims> longer;
    for (const Dims& shape : shapes) {
      for (std::uint64_t length = first;; length = std::min(2 * length, last)) {
        longer.emplace_back(shape).push_back(static_cast<std::int64_t>(length));
        if (length == last) break;
      }
    }
    if (longer.size() > kMostShapes) refuse(excerpt(typed), " has over ", kMostShapes, " shapes");
    shapes = std::move(longer);
  }
  return shapes;
}

std::string text_of_desc(const TensorDesc& desc) {
  return concat(desc.dtype, " ", desc.shape,
                desc.format == Format::nd ? "" : concat(" ", desc.format));
}

}  // namespace normfuse::cli
