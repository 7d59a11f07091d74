#include "graph/advice.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "graph/describe.h"
#include "graph/passes/passes.h"

namespace normfuse::graph {
namespace {

// A rule of thumb.
constexpr double kNotableCastShare = 0.2;
// One cast may be refused by thousands of readers.
constexpr std::size_t kMostReasonBytes = 400;

std::string title_of(Pass pass) {
  const std::string_view tier = tier_of(pass);
  return tier.empty() ? text_of(pass) : concat("tier ", tier, " (", pass, ")");
}

// What became of each cast in one schedule, which must outlive this.
class Fates {
 public:
  Fates(const Schedule& schedule, const std::vector<const ScheduledNode*>& written_casts) {
    std::unordered_set<std::string_view> casts;
    for (const ScheduledNode* cast : written_casts) casts.insert(cast->name);
    const auto is_cast = [&](std::string_view name) { return casts.contains(name); };
    for (const ScheduledNode& node : schedule.nodes) {
      // A chain of nothing but casts is still all casts.
      const bool is_chain_of_casts = node.op == "ElementwiseChain" && is_cast(node.name) &&
                                     std::ranges::all_of(node.absorbed, is_cast);
      if (node.op == "Cast" || is_chain_of_casts) kept_.insert(node.name);
      if (is_chain_of_casts) kept_.insert(node.absorbed.begin(), node.absorbed.end());
    }
    for (const Rewrite& rewrite : schedule.rewrites) {
      for (const std::string& name : rewrite.nodes) {
        if (rewrite.is_applied) {
          takers_[name] = rewrite.pass;
        } else if (std::string& reasons = reasons_[name];
                   reasons.size() < kMostReasonBytes &&
                   reasons.find(rewrite.text) == std::string::npos) {
          reasons +=
              concat(reasons.empty() ? "" : "; ", title_of(rewrite.pass), ": ", rewrite.text);
        }
      }
    }
  }

  /// Empty if it stays.
  std::optional<Pass> taker(std::string_view cast) const {
    if (kept_.contains(cast)) return std::nullopt;
    const auto found = takers_.find(cast);
    return found != takers_.end() ? found->second : Pass::dead_nodes;
  }

  std::string reasons(std::string_view cast) const {
    const auto found = reasons_.find(cast);
    return found != reasons_.end() ? found->second
                                   : "it is an output, or is read by a node that cannot convert";
  }

 private:
  std::unordered_set<std::string_view> kept_;
  std::unordered_map<std::string_view, Pass> takers_;
  std::unordered_map<std::string_view, std::string> reasons_;
};

}  // namespace

std::vector<std::string> advise(const Program& written, const CompileOptions& options,
                                const Profile& profile) {
  if (std::max(profile.before.cast_share, profile.after.cast_share) <= kNotableCastShare) return {};
  std::vector<const ScheduledNode*> casts;
  for (const ScheduledNode& node : profile.before.nodes) {
    if (node.op == "Cast") casts.push_back(&node);
  }
  std::ranges::sort(casts, {},
                    [](const ScheduledNode* cast) { return std::pair(-cast->seconds, cast); });

  const Schedule with_every_pass =
      describe(optimise(written, {.allow_precision_change = options.allow_precision_change}));
  const Fates real(profile.after, casts);
  const Fates possible(with_every_pass, casts);
  std::vector<std::string> advice;
  for (const ScheduledNode* cast : casts) {
    const auto percent = std::lround(100 * cast->seconds / profile.before.seconds);
    std::string line = concat("cast \"", cast->name, "\" takes ", percent, "% as written");
    if (const std::optional<Pass> taker = real.taker(cast->name)) {
      line += concat(". It goes by ", title_of(*taker));
    } else if (const std::optional<Pass> skipped = possible.taker(cast->name)) {
      line += concat(". With no pass skipped, it would go by ", title_of(*skipped));
    } else {
      line += concat(", and stays: ", possible.reasons(cast->name));
    }
    advice.push_back(line + ".");
  }
  return advice;
}

}  // namespace normfuse::graph
