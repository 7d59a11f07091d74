// An operator's declaration as plain data: what the public builders fill in.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/prototype.h"

namespace normfuse {

/// The most inputs, outputs or attributes that an operator can have, each.
inline constexpr std::size_t kMaxPorts = 12;

inline constexpr std::array kAllProducts{Product::ascend910b, Product::ascend910_93,
                                         Product::ascend950, Product::kirinx90, Product::kirin9030};

/// An input that a rule refers to. Registration fills in the index.
struct InputRef {
  std::string name;
  std::size_t index = 0;
};

/// A function that infers, and what it does in words.
template <class T>
struct Inferred {
  Port::Inference<T> infer{};
  std::string text{};
};

/// A port's dtype or format: an input's, or any of `allowed`; or the one of those that is inferred.
template <class T>
struct Choice {
  std::optional<InputRef> source{};
  std::vector<T> allowed{};
  std::optional<Inferred<T>> inferred{};
};

enum class ShapeRule {
  any,
  same_as,        ///< The other tensor's shape.
  trailing_axes,  ///< Its last k axes, k >= 1.
  row_or_whole,   ///< The axes of its row, or all of them.
  one_per_row,    ///< Its shape with 1 on each axis of its row.
  inferred,       ///< What a function says.
};

/// What the kernel can take.
enum class Layout { contiguous, dense_rows, any_strides, placed_by_kernel };

struct PortRules {
  // Rules that only built-in operators have.

  /// The shape of one row of that input, or of all of it.
  static Port row_or_whole_of(std::string input, Port port);
  /// For weights that may differ by row. If the call says how many axes a row has, they may have
  /// more in front, which broadcast.
  /// An output with this rule has the shape of the first such input.
  static Port broadcasting(Port port);
  /// For an output that follows an input's dtype: it is float32 if this other input's differs.
  static Port wide_enough_for(std::string input, Port port);
  /// For an optional output that a call does not have if it has this input.
  static Port absent_with(std::string input, Port port);
  /// For an input whose real address and strides only a run can tell. The kernel must check them,
  /// and each front end where the buffer ends.
  static Port placed_by_kernel(Port port);

  /// `dtype.allowed`, or what takes its place there.
  const std::vector<DType>& dtypes_on(std::optional<Product> product) const {
    if (!product) return dtype.allowed;
    const auto& special = product_dtypes[static_cast<std::size_t>(*product)];
    return special ? *special : dtype.allowed;
  }

  std::string name;
  std::string description;
  bool is_optional = false;
  std::optional<InputRef> displaced_by{};
  Choice<DType> dtype{};
  std::string dtype_attribute{};
  std::optional<InputRef> dtype_peer{};
  std::array<std::optional<std::vector<DType>>, kAllProducts.size()> product_dtypes{};
  Choice<Format> format{};
  std::size_t min_rank = 0;
  std::size_t max_rank = kMaxRank;
  ShapeRule shape_rule = ShapeRule::any;
  InputRef shape_source{};
  Inferred<Dims> inferred_shape{};
  bool broadcasts = false;
  bool is_in_rows = false;
  std::string axes_attribute{};
  Layout layout = Layout::contiguous;
  bool is_on_host = false;
  /// The inputs that this output may be, exactly.
  std::vector<InputRef> overwritable{};
};

struct Bound {
  double value;
  bool is_included = false;

  friend bool operator==(const Bound&, const Bound&) = default;
};

inline constexpr Bound kNoLeast{-std::numeric_limits<double>::infinity()};
inline constexpr Bound kNoMost{std::numeric_limits<double>::infinity()};

struct AttributeRules {
  bool is_required() const { return !default_value && !is_optional; }

  std::string name;
  AttributeKind kind;
  std::string description;
  std::optional<AttributeValue> default_value{};
  bool is_optional = false;
  Bound least = kNoLeast;
  Bound most = kNoMost;
  std::optional<std::vector<AttributeValue>> choices{};
};

struct OperatorRules {
  /// With its references resolved. An Error if the prototype is faulty.
  static OperatorRules from(const Prototype& prototype);
  static const OperatorRules& as_declared(const Prototype& prototype) { return *prototype.rules_; }

  std::string name;
  std::string description;
  std::vector<PortRules> inputs{};
  std::vector<PortRules> outputs{};
  std::vector<AttributeRules> attributes{};
  std::vector<Prototype::Check> checks{};
  std::vector<Prototype::Check> shape_checks{};
  std::vector<Product> products{kAllProducts.begin(), kAllProducts.end()};
  std::vector<DeviceKind> devices{DeviceKind::cpu};
  Prototype::Planner planner{};
  std::string gradient{};
  /// The input that is in rows.
  std::optional<std::size_t> rows_input{};
};

/// The rank that a format fixes.
constexpr std::optional<std::size_t> rank_of(Format format) {
  if (format == Format::nd) return std::nullopt;
  return format == Format::nc1hwc0 ? 5 : 4;
}

/// The names of ports or attributes, for messages.
template <class Rules>
std::vector<std::string_view> names_of(const std::vector<Rules>& all) {
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Rules& rules : all) names.push_back(rules.name);
  return names;
}

}  // namespace normfuse
