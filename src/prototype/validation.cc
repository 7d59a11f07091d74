// Refuses a faulty prototype, and resolves the names in a sound one.
#include <algorithm>
#include <bitset>
#include <cmath>
#include <set>

#include "prototype/attribute_values.h"
#include "prototype/rules.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// Names become JSON keys, command-line words and, in other languages, identifiers.
bool is_identifier(std::string_view name) {
  const auto is_letter = [](char c) { return c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); };
  return !name.empty() && is_letter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

bool has_shape_source(const PortRules& port) {
  return port.shape_rule != ShapeRule::any && port.shape_rule != ShapeRule::inferred;
}

bool is_empty(Bound least, Bound most, bool is_whole) {
  if (is_whole) {
    least = {least.is_included ? std::ceil(least.value) : std::floor(least.value) + 1, true};
    most = {most.is_included ? std::floor(most.value) : std::ceil(most.value) - 1, true};
  }
  return !(least.value < most.value) && !(least.is_included && least == most);
}

class Validator {
 public:
  explicit Validator(OperatorRules& op) : op_(op) {}

  void run() {
    check_names();
    if (op_.outputs.empty()) refuse("it has no output");
    if (!op_.planner) refuse("it has no kernel");
    if (op_.devices.empty() || std::ranges::max(op_.devices) > DeviceKind::cuda)
      refuse("its devices must be cpu, cuda or both");
    if (std::ranges::any_of(op_.checks, std::logical_not()) ||
        std::ranges::any_of(op_.shape_checks, std::logical_not()))
      refuse("a check is an empty function");
    if (std::ranges::any_of(op_.products, [](Product p) { return p > kAllProducts.back(); })) {
      refuse("a product must be ", join(kAllProducts));
    }
    for (const AttributeRules& attribute : op_.attributes) check_attribute(attribute);
    for (std::size_t i = 0; i < op_.inputs.size(); ++i) check_input(op_.inputs[i], i);
    for (PortRules& port : op_.inputs) check_port(port);
    for (PortRules& port : op_.outputs) check_port(port);
    for (PortRules& port : op_.outputs) resolve_dtype_peer(port);
    for (PortRules& port : op_.outputs) resolve_dtype_attribute(port);
    for (const PortRules& port : op_.outputs) check_output(port);
    check_no_circle("dtype", [](const PortRules& port) { return port.dtype.source; });
    check_no_circle("format", [](const PortRules& port) { return port.format.source; });
    check_no_circle("shape", [](const PortRules& port) {
      return has_shape_source(port) ? std::optional(port.shape_source) : std::nullopt;
    });
    for (const PortRules& port : op_.inputs) check_ranks_can_agree(port);
    for (const PortRules& port : op_.outputs) check_ranks_can_agree(port);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorCode::invalid_prototype, op_.name, " cannot be registered: ", parts...);
  }

  void check_names() const {
    check_name(op_.name);
    if (!op_.gradient.empty()) check_name(op_.gradient);
    std::set<std::string_view> seen;
    for (const auto& names :
         {names_of(op_.inputs), names_of(op_.outputs), names_of(op_.attributes)}) {
      if (names.size() > kMaxPorts)
        refuse(names[kMaxPorts], " is one too many; the most is ", kMaxPorts);
      for (const std::string_view name : names) {
        check_name(name);
        if (!seen.insert(name).second) refuse("the name ", name, " is used twice");
      }
    }
  }

  void check_name(std::string_view name) const {
    if (!is_identifier(name)) {
      refuse("the name \"", name,
             "\" must be letters, digits and underscores, and not start with a digit");
    }
  }

  void check_attribute(const AttributeRules& rules) const {
    if (rules.kind > AttributeKind::tensor) refuse(rules.name, " has an invalid kind");
    const AttributeKind item = item_kind(rules.kind);
    const bool is_number = item == AttributeKind::integer || item == AttributeKind::floating;
    if (!is_number && (rules.least != kNoLeast || rules.most != kNoMost)) {
      refuse(rules.name, " is a ", rules.kind, ", which has no range");
    }
    if (is_empty(rules.least, rules.most, item == AttributeKind::integer))
      refuse(rules.name, " has an empty range");
    if (rules.choices) {
      if (!is_number && item != AttributeKind::string) {
        refuse(rules.name, " is a ", rules.kind, ", which has no choices");
      }
      if (rules.choices->empty()) refuse(rules.name, " has an empty set of choices");
      AttributeRules one_item = rules;
      one_item.kind = item;
      one_item.choices.reset();
      for (const AttributeValue& choice : *rules.choices) check_value("a choice", one_item, choice);
    }
    if (!rules.default_value) return;
    if (rules.is_optional) refuse(rules.name, " has a default, so it cannot also be optional");
    check_value("the default", rules, *rules.default_value);
  }

  void check_value(std::string_view what, const AttributeRules& rules,
                   const AttributeValue& value) const {
    if (const auto fault = find_fault(rules, value)) refuse(what, " of ", rules.name, " ", *fault);
  }

  void check_input(const PortRules& port, std::size_t index) {
    if (port.dtype.inferred || !port.dtype_attribute.empty() || port.format.inferred ||
        port.shape_rule == ShapeRule::inferred) {
      refuse(port.name, " is an input, so nothing of it is inferred");
    }
    if (!port.overwritable.empty()) refuse(port.name, " is an input, so it overwrites nothing");
    if (!port.is_in_rows) return;
    if (op_.rows_input || port.is_optional) {
      refuse(port.name, " cannot be in rows: only one input can, and it must be required");
    }
    op_.rows_input = index;
    if (port.axes_attribute.empty()) return;
    const auto axes = std::ranges::find(op_.attributes, port.axes_attribute, &AttributeRules::name);
    if (axes == op_.attributes.end() || axes->kind != AttributeKind::integer ||
        axes->least.value < 1) {
      refuse(port.name, " takes its axes from ", port.axes_attribute,
             ", which must be an int attribute of at least 1");
    }
  }

  void check_port(PortRules& port) const {
    if (!port.format.source && port.format.allowed.empty()) port.format.allowed = {Format::nd};
    if (!port.dtype.source && port.dtype.allowed.empty()) refuse(port.name, " has no dtypes");
    for (const Product product : kAllProducts) check_dtypes(port, port.dtypes_on(product));
    check_dtypes(port, port.dtype.allowed);
    if (port.shape_rule == ShapeRule::trailing_axes)
      port.min_rank = std::max<std::size_t>(port.min_rank, 1);
    if (port.min_rank > port.max_rank || port.max_rank > kMaxRank) {
      refuse(port.name, " has rank ", port.min_rank, " to ", port.max_rank,
             ", which must be a range within 0 to ", kMaxRank);
    }
    for (const Format format : port.format.allowed) {
      if (format > Format::nc1hwc0) refuse(port.name, " has an invalid format");
      const std::size_t rank = rank_of(format).value_or(port.min_rank);
      if (rank < port.min_rank || rank > port.max_rank) {
        refuse(port.name, " has format ", format, ", but cannot have its rank of ", rank);
      }
    }
    resolve_references(port);
  }

  void check_dtypes(const PortRules& port, const std::vector<DType>& dtypes) const {
    for (const DType dtype : dtypes) {
      if (size_of(dtype) == 0) refuse(port.name, " lists the dtype ", dtype);
      if (std::ranges::count(dtypes, dtype) > 1) refuse(port.name, " lists ", dtype, " twice");
    }
  }

  void resolve_references(PortRules& port) const {
    if (port.dtype.source) resolve_source(*port.dtype.source, port);
    if (port.format.source) resolve_source(*port.format.source, port);
    if (has_shape_source(port)) resolve_source(port.shape_source, port);
    if (port.displaced_by) resolve(*port.displaced_by, port);
    for (InputRef& input : port.overwritable) resolve(input, port);
    if (port.shape_rule == ShapeRule::row_or_whole || port.shape_rule == ShapeRule::one_per_row) {
      check_source_is_in_rows(port);
    }
  }

  void resolve(InputRef& reference, const PortRules& user) const {
    const auto found = std::ranges::find(op_.inputs, reference.name, &PortRules::name);
    if (found == op_.inputs.end()) {
      refuse(user.name, " refers to \"", reference.name, "\", but no input has that name");
    }
    reference.index = static_cast<std::size_t>(found - op_.inputs.begin());
  }

  void resolve_source(InputRef& reference, const PortRules& user) const {
    resolve(reference, user);
    if (op_.inputs[reference.index].is_optional) {
      refuse(user.name, " follows ", reference.name, ", which may be left out");
    }
  }

  // These two turn a rule into a function that infers, as `dtype_from` would have given.

  void resolve_dtype_peer(PortRules& port) const {
    if (!port.dtype_peer) return;
    resolve_source(*port.dtype_peer, port);
    const InputRef& source = port.dtype.source.value();
    const auto infer = [own = source.index, peer = port.dtype_peer->index](const Signature& call) {
      const DType dtype = call.inputs()[own].dtype;
      return dtype == call.inputs()[peer].dtype ? dtype : DType::float32;
    };
    port.dtype.inferred = {
        infer, concat(source.name, "'s, or float32 if ", port.dtype_peer->name, "'s differs")};
  }

  void resolve_dtype_attribute(PortRules& port) const {
    const std::string& name = port.dtype_attribute;
    if (name.empty()) return;
    const auto attribute = std::ranges::find(op_.attributes, name, &AttributeRules::name);
    const auto is_allowed = [&](const AttributeValue& choice) {
      return std::ranges::any_of(port.dtype.allowed,
                                 [&](DType dtype) { return choice == AttributeValue(dtype); });
    };
    if (attribute == op_.attributes.end() || attribute->kind != AttributeKind::string ||
        !attribute->choices || !std::ranges::all_of(*attribute->choices, is_allowed)) {
      refuse(port.name, " takes its dtype from ", name,
             ", which must be a string attribute whose choices are among its dtypes");
    }
    const std::optional<InputRef> source = port.dtype.source;
    if (attribute->is_optional && !source)
      refuse(port.name, " has no dtype when ", name, " is left out");
    Inferred<DType> otherwise;
    if (source) {
      otherwise = {
          [index = source->index](const Signature& call) { return call.inputs()[index].dtype; },
          source->name + "'s"};
    }
    if (port.dtype_peer) otherwise = *port.dtype.inferred;
    const auto infer = [name, unnamed = otherwise.infer, is_optional = attribute->is_optional,
                        allowed = port.dtype.allowed](const Signature& call) {
      if (is_optional && !call.is_given(name)) return unnamed(call);
      return *std::ranges::find(allowed, call.attribute<std::string_view>(name),
                                [](DType dtype) { return name_of(dtype); });
    };
    port.dtype.inferred = {
        infer, concat("as ", name, " says", source ? ", or else " : "", otherwise.text)};
  }

  void check_source_is_in_rows(const PortRules& port) const {
    if (op_.rows_input != port.shape_source.index) {
      refuse(port.name, " needs the rows of ", port.shape_source.name, ", which is not in rows");
    }
  }

  void check_output(const PortRules& port) const {
    if (port.is_in_rows || port.layout == Layout::any_strides ||
        port.layout == Layout::placed_by_kernel || port.is_on_host) {
      refuse(port.name, " is an output, but has a rule that is for inputs");
    }
    if (port.shape_rule == ShapeRule::any || port.shape_rule == ShapeRule::row_or_whole ||
        (port.shape_rule == ShapeRule::inferred && !port.inferred_shape.infer)) {
      refuse(port.name, " has no inference for its shape");
    }
    if (port.shape_rule == ShapeRule::trailing_axes) check_source_is_in_rows(port);
    check_is_inferred(port, "dtype", port.dtype);
    check_is_inferred(port, "format", port.format);
  }

  template <class T>
  void check_is_inferred(const PortRules& port, std::string_view what,
                         const Choice<T>& choice) const {
    if (choice.inferred ? !choice.inferred->infer : !choice.source && choice.allowed.size() > 1) {
      refuse(port.name, " has no inference for its ", what);
    }
  }

  std::bitset<kMaxRank + 1> possible_ranks(const PortRules& port) const {
    std::bitset<kMaxRank + 1> ranks;
    for (std::size_t rank = port.min_rank; rank <= port.max_rank; ++rank) {
      ranks[rank] =
          port.format.source || std::ranges::any_of(port.format.allowed, [&](Format format) {
            return rank_of(format).value_or(rank) == rank;
          });
    }
    return port.shape_rule == ShapeRule::same_as
               ? ranks & possible_ranks(op_.inputs[port.shape_source.index])
               : ranks;
  }

  void check_ranks_can_agree(const PortRules& port) const {
    if (possible_ranks(port).none())
      refuse(port.name, " has the shape of ", port.shape_source.name,
             ", but can never have its rank");
  }

  template <class SourceOf>
  void check_no_circle(std::string_view what, const SourceOf& source_of) const {
    for (const PortRules& start : op_.inputs) {
      std::optional<InputRef> source = source_of(start);
      for (std::size_t steps = 0; source; source = source_of(op_.inputs[source->index])) {
        if (++steps > op_.inputs.size())
          refuse("the ", what, " of ", start.name, " is defined in a circle");
      }
    }
  }

  OperatorRules& op_;
};

}  // namespace

OperatorRules OperatorRules::from(const Prototype& prototype) {
  OperatorRules rules = *prototype.rules_;
  Validator(rules).run();
  return rules;
}

}  // namespace normfuse
