// Tier B: repeated casts of one value become one.
#include <map>
#include <tuple>

#include "graph/number_ranges.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace normfuse::graph {

void merge_casts(Program& program, const PassContext& context) {
  using Key = std::tuple<ValueId, DType, std::string_view, bool>;
  std::map<Key, Node*> firsts;
  std::map<std::pair<ValueId, DType>, const Node*> firsts_of_any_rounding;
  program.sweep([&](Node& cast) {
    if (!cast.is("Cast")) return;
    const ValueId input = cast.inputs[0];
    const DType dtype = program.dtype(cast.outputs[0]);
    const Key key = holds(dtype, program.dtype(input))
                        ? Key(input, dtype, "exact", false)
                        : Key(input, dtype, mode_of(cast), cast.attribute<bool>("saturate"));
    Node*& first = firsts[key];
    if (first != nullptr && !first->is_removed) {
      context.applied({first, &cast}, "they become one cast to ", dtype);
      first->absorb(cast);
      return program.bypass(cast, first->outputs[0]);
    }
    first = &cast;
    const auto [other, is_new] = firsts_of_any_rounding.try_emplace({input, dtype}, &cast);
    if (!is_new && !other->second->is_removed)
      context.refused({other->second, &cast}, "they differ in mode or in saturate");
  });
}

}  // namespace normfuse::graph
