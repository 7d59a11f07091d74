// What can be told from one output beside the reference, with no guess at the kernel's arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "check/trial.h"

namespace normfuse::cli {

/// For a wrong output that holds right numbers: in other places, in another dtype, or another
/// tensor's.
std::optional<Finding> find_misplacement(const Trial& trial,
                                         const std::vector<reference::Expected>& expected,
                                         std::size_t port);

struct Pattern {
  Finding finding;
  /// Whether it is too regular to come from a fault that depends on the data.
  bool is_regular;
};

/// The columns and the rows to which the wrong elements are confined, the fewer first.
std::vector<Pattern> find_confinements(const std::string& output, const Judgement& judgement,
                                       std::int64_t cols);

/// For wrong elements that all hold the same number.
std::optional<Finding> find_filler(const Trial& trial, const reference::Expected& expected,
                                   const Judgement& judgement, std::size_t port);

/// The last resort, which may be that no cause is known.
Finding describe_errors(const Trial& trial, const reference::Expected& expected,
                        const Judgement& judgement, std::size_t port);

}  // namespace normfuse::cli
