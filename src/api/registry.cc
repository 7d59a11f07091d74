#include "normfuse/registry.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

#include "api/registry.h"
#include "core/float_mode.h"
#include "ops/operators.h"
#include "prototype/manifest.h"
#include "support/allocating.h"
#include "support/fail.h"

namespace normfuse {
namespace {

// What a schedule says in place of an operator's name.
constexpr std::array<std::string_view, 4> kKindsOfNode{"Input", "Constant", "ElementwiseChain",
                                                       "Copy"};

// A list that only grows, so neither a lookup nor a fork can meet a lock.
class Registry {
 public:
  Registry() {
    for (const Prototype& prototype : declare_built_ins()) add(prototype);
  }

  void add(const Prototype& prototype) {
    const DefaultFloatMode mode;
    auto added = std::make_unique<Node>(prototype);
    if (std::ranges::count(kKindsOfNode, added->rules.name) > 0) {
      fail(ErrorCode::invalid_prototype, added->rules.name,
           " cannot be registered: graphs have nodes of that name");
    }
    for (std::atomic<Node*>* link = &first_;;) {
      Node* node = nullptr;
      if (link->compare_exchange_strong(node, added.get())) break;
      if (node->rules.name == added->rules.name) {
        fail(ErrorCode::invalid_prototype, node->rules.name,
             " cannot be registered: an operator has that name already");
      }
      link = &node->next;
    }
    added.release();  // NOLINT(bugprone-unused-return-value): the list holds it
  }

  const OperatorRules* find(std::string_view name) const {
    for (const Node* node = first_; node != nullptr; node = node->next) {
      if (node->rules.name == name) return &node->rules;
    }
    return nullptr;
  }

  std::vector<std::string_view> names() const {
    std::vector<std::string_view> all;
    for (const Node* node = first_; node != nullptr; node = node->next)
      all.push_back(node->rules.name);
    return all;
  }

 private:
  struct Node {
    explicit Node(const Prototype& prototype) : rules(OperatorRules::from(prototype)) {}

    OperatorRules rules;
    std::atomic<Node*> next = nullptr;
  };

  std::atomic<Node*> first_ = nullptr;
};

// Its nodes are never destroyed: plans point into them, and may be static objects themselves.
Registry& registry() {
  static Registry the_one;
  return the_one;
}

}  // namespace

const OperatorRules& find_operator(std::string_view name) {
  if (const OperatorRules* found = registry().find(name)) return *found;
  fail(ErrorCode::unknown_operator, "there is no operator \"", name,
       "\"; there are: ", join(registry().names(), ", "));
}

void register_operator(const Prototype& prototype) {
  allocating("register_operator", [&] { registry().add(prototype); });
}

std::vector<std::string_view> operators() {
  return allocating("operators", [] { return registry().names(); });
}

std::string manifest(std::string_view op) {
  const DefaultFloatMode mode;
  return allocating(op, [&] { return write_manifest(find_operator(op)); });
}

}  // namespace normfuse
