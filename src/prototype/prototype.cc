#include "prototype/prototype.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace normfuse {

Port::Port(std::string name, std::string description)
    : rules_{std::move(name), std::move(description)} {}

Port& Port::dtypes(std::vector<DType> allowed) {
  rules_.dtypes = std::move(allowed);
  return *this;
}

Port& Port::dtypes_on(ListView<Product> products, const std::vector<DType>& allowed) {
  for (const Product product : products) {
    rules_.product_dtypes.at(static_cast<std::size_t>(product)) = allowed;
  }
  return *this;
}

Port& Port::dtype_of(std::string input) {
  rules_.dtype_source = InputRef{std::move(input)};
  return *this;
}

Port& Port::optional() {
  rules_.is_optional = true;
  return *this;
}

Port& Port::in_rows() {
  rules_.is_in_rows = true;
  return *this;
}

Port& Port::placed_by_kernel() {
  rules_.is_placed_by_kernel = true;
  return *this;
}

Port& Port::rank(std::size_t least, std::size_t most) {
  rules_.min_rank = least;
  rules_.max_rank = most;
  return *this;
}

Port& Port::shape(ShapeRule rule, std::string input) {
  rules_.shape_rule = rule;
  rules_.shape_source = {std::move(input)};
  return *this;
}

Port& Port::shape_of(std::string input) { return shape(ShapeRule::same_as, std::move(input)); }

Port& Port::trailing_axes_of(std::string input) {
  return rank(1, kMaxRank).shape(ShapeRule::trailing_axes, std::move(input));
}

Port& Port::row_or_whole_of(std::string input) {
  return shape(ShapeRule::row_or_whole, std::move(input));
}

Port& Port::one_per_row_of(std::string input) {
  return shape(ShapeRule::one_per_row, std::move(input));
}

Port& Port::dense_rows() {
  rules_.layout = OutputLayout::dense_rows;
  return *this;
}

Port& Port::may_overwrite(const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) rules_.overwritable.push_back({input});
  return *this;
}

Prototype::Prototype(std::string name, std::string description, Planner make_kernel)
    : name_(std::move(name)), description_(std::move(description)), planner_(make_kernel) {}

Prototype& Prototype::input(const Port& port) {
  check_room(inputs_.size(), port.rules().name);
  inputs_.push_back(port.rules());
  return *this;
}

Prototype& Prototype::output(const Port& port) {
  check_room(outputs_.size(), port.rules().name);
  outputs_.push_back(port.rules());
  return *this;
}

Prototype& Prototype::attribute(AttributeRules rules) {
  check_room(attributes_.size(), rules.name);
  attributes_.push_back(std::move(rules));
  return *this;
}

Prototype& Prototype::check(Check rule) {
  check_ = rule;
  return *this;
}

Prototype& Prototype::only_on(std::vector<Product> these) {
  products_ = std::move(these);
  return *this;
}

void Prototype::resolve() {
  for (PortRules& rules : inputs_) resolve(rules);
  for (PortRules& rules : outputs_) resolve(rules);
}

void Prototype::resolve(PortRules& rules) const {
  if (rules.dtype_source) resolve(*rules.dtype_source, rules.name);
  if (rules.shape_rule != ShapeRule::any) resolve(rules.shape_source, rules.name);
  for (InputRef& input : rules.overwritable) resolve(input, rules.name);
}

void Prototype::resolve(InputRef& reference, std::string_view user) const {
  const auto found = std::ranges::find(inputs_, reference.name, &PortRules::name);
  if (found == inputs_.end()) {
    fail(ErrorCode::invalid_argument, name_, ": ", user, " refers to ", reference.name,
         ", but no input has that name");
  }
  reference.index = static_cast<std::size_t>(found - inputs_.begin());
}

void Prototype::check_room(std::size_t used, std::string_view name) const {
  if (used == kMaxPorts) {
    fail(ErrorCode::invalid_argument, name_, ": ", name, " is one too many; the most is ",
         kMaxPorts);
  }
}

}  // namespace normfuse
