#include "ops/operators.h"

#include <vector>

#include "support/fail.h"

namespace normfuse {
namespace {

std::vector<Prototype> declare_all() {
  std::vector<Prototype> all{declare_add_rms_norm_cast(), declare_add_rms_norm(),
                             declare_rms_norm(),          declare_layer_norm(),
                             declare_add_layer_norm(),    declare_layer_norm_with_stride(),
                             declare_rms_norm_grad(),     declare_layer_norm_grad()};
  for (Prototype& prototype : all) prototype.resolve();
  return all;
}

}  // namespace

const Prototype& find_prototype(std::string_view name) {
  // Never destroyed: plans point into it, and may be static objects themselves.
  static const auto* const all = new std::vector<Prototype>(declare_all());
  for (const Prototype& prototype : *all) {
    if (prototype.name() == name) return prototype;
  }
  std::vector<std::string_view> names;
  for (const Prototype& prototype : *all) names.push_back(prototype.name());
  fail(ErrorCode::unknown_operator, "there is no operator \"", name,
       "\"; there are: ", join(names, ", "));
}

}  // namespace normfuse
