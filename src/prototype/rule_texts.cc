#include "prototype/rule_texts.h"

#include <algorithm>

#include "support/fail.h"

namespace normfuse {
namespace {

template <class T>
std::string choice_text(const Choice<T>& choice) {
  if (choice.inferred) return choice.inferred->text;
  std::vector<std::string> parts;
  if (choice.source) parts.push_back(choice.source->name + "'s");
  for (const T value : choice.allowed) parts.push_back(text_of(value));
  return join(parts);
}

std::string rank_text(const PortRules& port) {
  if (port.min_rank == port.max_rank) return concat("rank ", port.min_rank);
  if (port.min_rank == 0 && port.max_rank == kMaxRank) return "any";
  return concat("rank ", port.min_rank, " to ", port.max_rank);
}

}  // namespace

std::string dtype_text(const PortRules& port) { return choice_text(port.dtype); }

std::string format_text(const PortRules& port) { return choice_text(port.format); }

std::string shape_text(const OperatorRules& op, const PortRules& port) {
  const std::string& source = port.shape_source.name;
  const std::size_t implied_rank = port.shape_rule == ShapeRule::trailing_axes ? 1 : 0;
  const bool limits_rank = port.min_rank > implied_rank || port.max_rank < kMaxRank;
  const std::string rank = limits_rank ? ", of " + rank_text(port) : "";
  switch (port.shape_rule) {
    case ShapeRule::same_as:
      return concat(source, "'s", rank);
    case ShapeRule::trailing_axes:
      if (port.broadcasts && std::ranges::count(op.outputs, port.name, &PortRules::name) > 0)
        return concat("the weights', or without any one row of ", source);
      return concat(op.rows_input == port.shape_source.index ? "one row of " : "trailing axes of ",
                    source, rank,
                    port.broadcasts ? "; with axes given, more axes in front broadcast" : "");
    case ShapeRule::row_or_whole:
      return concat("one row of ", source, ", or all of it", rank);
    case ShapeRule::one_per_row:
      return concat("one per row of ", source, rank);
    case ShapeRule::inferred:
      return port.inferred_shape.text;
    case ShapeRule::any:
      break;
  }
  return rank_text(port);
}

}  // namespace normfuse
