// An operator's declaration. Checks and inference follow from it.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "normfuse/attributes.h"
#include "normfuse/dims.h"
#include "normfuse/dtype.h"
#include "normfuse/plan.h"
#include "normfuse/tensor.h"

namespace normfuse {

class Kernel;
struct Signature;

/// The most inputs, outputs or attributes that an operator can have, each.
inline constexpr std::size_t kMaxPorts = 12;

inline constexpr std::array kAllProducts{Product::ascend910b, Product::ascend910_93,
                                         Product::ascend950, Product::kirinx90, Product::kirin9030};

/// An input that a rule refers to. The prototype fills in the index.
struct InputRef {
  std::string name;
  std::size_t index = 0;
};

enum class ShapeRule {
  any,
  same_as,        ///< The other tensor's shape.
  trailing_axes,  ///< Its last k axes, k >= 1, which are the ones normalised.
  row_or_whole,   ///< The normalised axes, or all of them.
  one_per_row,    ///< Its shape with 1 on each normalised axis.
};

enum class OutputLayout { contiguous, dense_rows };

struct PortRules {
  std::string name;
  std::string description;
  /// It may have that input's dtype or one of `dtypes`. An inferred output takes the first of
  /// these.
  std::optional<InputRef> dtype_source{};
  std::vector<DType> dtypes{};
  /// What takes the place of `dtypes` on a product.
  std::array<std::optional<std::vector<DType>>, kAllProducts.size()> product_dtypes{};
  bool is_optional = false;
  /// The input that a norm sees as rows and columns.
  bool is_in_rows = false;
  /// Its strides and address are not yet those that are read; the kernel finds and checks them.
  bool is_placed_by_kernel = false;
  Format format = Format::nd;
  std::size_t min_rank = 0;
  std::size_t max_rank = kMaxRank;
  ShapeRule shape_rule = ShapeRule::any;
  InputRef shape_source{};
  OutputLayout layout = OutputLayout::contiguous;
  /// The inputs that this output may be, exactly.
  std::vector<InputRef> overwritable{};
};

/// Builds the rules of an input or an output. They refer to inputs by name.
class Port {
 public:
  Port(std::string name, std::string description);

  Port& dtypes(std::vector<DType> allowed);
  Port& dtypes_on(ListView<Product> products, const std::vector<DType>& allowed);
  Port& dtype_of(std::string input);
  Port& optional();
  Port& in_rows();
  Port& placed_by_kernel();
  Port& rank(std::size_t least, std::size_t most);
  Port& shape_of(std::string input);
  Port& trailing_axes_of(std::string input);
  Port& row_or_whole_of(std::string input);
  Port& one_per_row_of(std::string input);
  /// An output that needs only dense rows that do not overlap, rather than to be contiguous.
  Port& dense_rows();
  Port& may_overwrite(const std::vector<std::string>& inputs);

  const PortRules& rules() const { return rules_; }

 private:
  Port& shape(ShapeRule rule, std::string input);

  PortRules rules_;
};

struct AttributeRules {
  std::string name;
  std::string description;
  /// Also gives the kind. A float is rounded to float32 on entry, and must be finite there and not
  /// have vanished.
  AttributeValue default_value;
  double least = -std::numeric_limits<double>::infinity();
  bool least_is_excluded = false;
  std::vector<std::string> choices{};
};

class Prototype {
 public:
  /// Makes the kernel for a call that has passed every check.
  using Planner = std::unique_ptr<const Kernel> (*)(const Signature&, const PlanOptions&);
  /// Throws if the inputs break a rule that ports cannot express.
  using Check = void (*)(const Signature&);

  Prototype(std::string name, std::string description, Planner make_kernel);

  Prototype& input(const Port& port);
  Prototype& output(const Port& port);
  Prototype& attribute(AttributeRules rules);
  Prototype& check(Check rule);
  /// By default it exists on all.
  Prototype& only_on(std::vector<Product> these);

  /// Finds the inputs that the rules name. It must be called once all are declared.
  void resolve();

  const std::string& name() const { return name_; }
  const std::string& description() const { return description_; }
  const std::vector<PortRules>& inputs() const { return inputs_; }
  const std::vector<PortRules>& outputs() const { return outputs_; }
  const std::vector<AttributeRules>& attributes() const { return attributes_; }
  const std::vector<Product>& products() const { return products_; }
  Check extra_check() const { return check_; }
  Planner planner() const { return planner_; }

 private:
  void resolve(PortRules& rules) const;
  void resolve(InputRef& reference, std::string_view user) const;
  void check_room(std::size_t used, std::string_view name) const;

  std::string name_;
  std::string description_;
  Planner planner_;
  Check check_ = nullptr;
  std::vector<Product> products_{kAllProducts.begin(), kAllProducts.end()};
  std::vector<PortRules> inputs_;
  std::vector<PortRules> outputs_;
  std::vector<AttributeRules> attributes_;
};

/// The names of ports or attributes, for messages.
template <class Rules>
std::vector<std::string_view> names_of(const std::vector<Rules>& all) {
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Rules& rules : all) names.push_back(rules.name);
  return names;
}

}  // namespace normfuse
