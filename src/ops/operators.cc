#include "ops/operators.h"

#include <vector>

#include "support/fail.h"

namespace normfuse {

const Prototype& find_prototype(std::string_view name) {
  // Never destroyed: plans point into it, and may be static objects themselves.
  static const auto* const all = new std::vector<Prototype>{declare_add_rms_norm_cast()};
  for (const Prototype& prototype : *all) {
    if (prototype.name() == name) return prototype;
  }
  std::vector<std::string_view> names;
  for (const Prototype& prototype : *all) names.push_back(prototype.name());
  fail(ErrorCode::unknown_operator, "there is no operator \"", name,
       "\"; there are: ", join(names, ", "));
}

}  // namespace normfuse
