// The public builders. They only record what they are told; validation.cc judges it.
#include <utility>

#include "prototype/rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// Copies of a builder share their rules until one is changed.
template <class Rules>
Rules& edit(std::shared_ptr<Rules>& rules) {
  if (rules.use_count() > 1) rules = std::make_shared<Rules>(*rules);
  return *rules;
}

template <class T>
void follow(Choice<T>& choice, std::string input) {
  choice.source = InputRef{std::move(input)};
  choice.inferred.reset();
}

template <class T>
void infer_with(Choice<T>& choice, Inferred<T> inferred) {
  choice.source.reset();
  choice.inferred = std::move(inferred);
}

void tie_shape(PortRules& rules, ShapeRule rule, std::string input) {
  rules.shape_rule = rule;
  rules.shape_source = {std::move(input)};
}

class FunctionKernel final : public Kernel {
 public:
  FunctionKernel(const Prototype::Function& function, const Signature& call)
      : function_(function), call_(call) {}

  void run(InputData inputs, OutputData outputs, const Context& context) const override {
    function_(call_, inputs, outputs, context);
  }

 private:
  // The registry's, which lasts.
  const Prototype::Function& function_;
  const Signature& call_;
};

}  // namespace

Port::Port(std::string name, std::string description)
    : rules_(std::make_shared<PortRules>(PortRules{std::move(name), std::move(description)})) {}

Port& Port::optional() {
  edit(rules_).is_optional = true;
  return *this;
}

Port& Port::dtypes(std::vector<DType> allowed) {
  edit(rules_).dtype.allowed = std::move(allowed);
  return *this;
}

Port& Port::dtype_of(std::string input) {
  follow(edit(rules_).dtype, std::move(input));
  return *this;
}

Port& Port::dtype_from(Inference<DType> infer, std::string rule) {
  infer_with(edit(rules_).dtype, {std::move(infer), std::move(rule)});
  rules_->dtype_attribute.clear();
  return *this;
}

Port& Port::dtype_named_by(std::string attribute) {
  edit(rules_).dtype_attribute = std::move(attribute);
  return *this;
}

Port& Port::dtypes_on(ListView<Product> products, const std::vector<DType>& allowed) {
  for (const Product product : products) {
    if (product > kAllProducts.back()) {
      fail(ErrorCode::invalid_prototype, rules_->name, ": a product must be ", join(kAllProducts));
    }
    edit(rules_).product_dtypes[static_cast<std::size_t>(product)] = allowed;
  }
  return *this;
}

Port& Port::formats(std::vector<Format> allowed) {
  edit(rules_).format.allowed = std::move(allowed);
  return *this;
}

Port& Port::format_of(std::string input) {
  follow(edit(rules_).format, std::move(input));
  return *this;
}

Port& Port::format_from(Inference<Format> infer, std::string rule) {
  infer_with(edit(rules_).format, {std::move(infer), std::move(rule)});
  return *this;
}

Port& Port::rank(std::size_t least, std::size_t most) {
  edit(rules_).min_rank = least;
  rules_->max_rank = most;
  return *this;
}

Port& Port::shape_of(std::string input) {
  tie_shape(edit(rules_), ShapeRule::same_as, std::move(input));
  return *this;
}

Port& Port::trailing_axes_of(std::string input) {
  tie_shape(edit(rules_), ShapeRule::trailing_axes, std::move(input));
  return *this;
}

Port PortRules::row_or_whole_of(std::string input, Port port) {
  tie_shape(edit(port.rules_), ShapeRule::row_or_whole, std::move(input));
  return port;
}

Port& Port::one_per_row_of(std::string input) {
  tie_shape(edit(rules_), ShapeRule::one_per_row, std::move(input));
  return *this;
}

Port& Port::shape_from(Inference<Dims> infer, std::string rule) {
  edit(rules_).shape_rule = ShapeRule::inferred;
  rules_->inferred_shape = {std::move(infer), std::move(rule)};
  return *this;
}

Port& Port::in_rows(std::string axes_attribute) {
  edit(rules_).is_in_rows = true;
  rules_->axes_attribute = std::move(axes_attribute);
  return *this;
}

Port& Port::dense_rows() {
  edit(rules_).layout = Layout::dense_rows;
  return *this;
}

Port& Port::any_strides() {
  edit(rules_).layout = Layout::any_strides;
  return *this;
}

Port PortRules::broadcasting(Port port) {
  edit(port.rules_).broadcasts = true;
  return port;
}

Port PortRules::wide_enough_for(std::string input, Port port) {
  edit(port.rules_).dtype_peer = InputRef{std::move(input)};
  return port;
}

Port PortRules::absent_with(std::string input, Port port) {
  edit(port.rules_).displaced_by = InputRef{std::move(input)};
  return port.optional();
}

Port PortRules::placed_by_kernel(Port port) {
  edit(port.rules_).layout = Layout::placed_by_kernel;
  return port;
}

Port& Port::on_host() {
  edit(rules_).is_on_host = true;
  return *this;
}

Port& Port::may_overwrite(const std::vector<std::string>& inputs) {
  edit(rules_).overwritable.clear();
  for (const std::string& input : inputs) rules_->overwritable.push_back({input});
  return *this;
}

AttributeSpec::AttributeSpec(std::string name, AttributeKind kind, std::string description)
    : rules_(std::make_shared<AttributeRules>(
          AttributeRules{std::move(name), kind, std::move(description)})) {}

AttributeSpec& AttributeSpec::default_to(AttributeValue value) {
  edit(rules_).default_value = std::move(value);
  return *this;
}

AttributeSpec& AttributeSpec::optional() {
  edit(rules_).is_optional = true;
  return *this;
}

AttributeSpec& AttributeSpec::at_least(double bound) {
  edit(rules_).least = {.value = bound, .is_included = true};
  return *this;
}

AttributeSpec& AttributeSpec::above(double bound) {
  edit(rules_).least = {.value = bound, .is_included = false};
  return *this;
}

AttributeSpec& AttributeSpec::at_most(double bound) {
  edit(rules_).most = {.value = bound, .is_included = true};
  return *this;
}

AttributeSpec& AttributeSpec::below(double bound) {
  edit(rules_).most = {.value = bound, .is_included = false};
  return *this;
}

AttributeSpec& AttributeSpec::choices(std::vector<AttributeValue> allowed) {
  edit(rules_).choices = std::move(allowed);
  return *this;
}

Prototype::Prototype(std::string name, std::string description)
    : rules_(
          std::make_shared<OperatorRules>(OperatorRules{std::move(name), std::move(description)})) {
}

Prototype& Prototype::input(const Port& port) {
  edit(rules_).inputs.push_back(*port.rules_);
  return *this;
}

Prototype& Prototype::output(const Port& port) {
  edit(rules_).outputs.push_back(*port.rules_);
  return *this;
}

Prototype& Prototype::attribute(const AttributeSpec& spec) {
  edit(rules_).attributes.push_back(*spec.rules_);
  return *this;
}

Prototype& Prototype::check(Check rule) {
  edit(rules_).checks.push_back(std::move(rule));
  return *this;
}

Prototype& Prototype::check_shapes(Check rule) {
  edit(rules_).shape_checks.push_back(std::move(rule));
  return *this;
}

Prototype& Prototype::gradient(std::string op) {
  edit(rules_).gradient = std::move(op);
  return *this;
}

Prototype& Prototype::only_on(std::vector<Product> products) {
  edit(rules_).products = std::move(products);
  return *this;
}

Prototype& Prototype::devices(std::vector<DeviceKind> kinds) {
  edit(rules_).devices = std::move(kinds);
  return *this;
}

Prototype& Prototype::kernel(Function run) {
  if (!run) return planner(nullptr);
  return planner([run = std::move(run)](const Signature& call, const PlanOptions& /*options*/) {
    return std::make_unique<FunctionKernel>(run, call);
  });
}

Prototype& Prototype::planner(Planner make_kernel) {
  edit(rules_).planner = std::move(make_kernel);
  return *this;
}

}  // namespace normfuse
