// An operator, as its manifest tells it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "normfuse/attributes.h"
#include "words.h"

namespace normfuse::cli {

struct Manifest {
  struct Port {
    std::string name;
    std::string description;
    bool is_optional;
    /// The rules, in words.
    std::string dtype;
    std::string format;
    std::string shape;
    std::string shape_rule;
    /// Those that any product lets it have.
    std::vector<DType> dtypes{};
  };

  struct Attribute {
    /// Reads it as typed.
    AttributeValue read(std::string_view typed) const;

    std::string name;
    std::string description;
    std::string kind;
    bool is_required;
    std::optional<std::string> default_text{};
    Names choices{};
    /// "at least 0".
    Names bounds{};
  };

  /// An unknown name gets a suggestion.
  explicit Manifest(const std::string& op);

  const Attribute* find_attribute(std::string_view key) const;

  std::string name;
  std::string description;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Attribute> attributes;
  /// Whether it sums over rows, or finds their largest values.
  bool has_rows = false;
};

}  // namespace normfuse::cli
