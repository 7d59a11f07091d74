// Tier A: a cast goes if its result is there already.
#include <algorithm>

#include "graph/number_ranges.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

namespace normfuse::graph {
namespace {

// Bounded, so that the pass stays linear.
constexpr std::size_t kLongestTrip = 4;

// The casts that lead from a value of `last`'s dtype to its result, in order. Empty if none do.
PassContext::Nodes find_trip(const Program& program, const Node& last) {
  PassContext::Nodes trip;
  for (const Node* cast = &last; cast->is("Cast") && trip.size() < kLongestTrip;
       cast = &program.producer(cast->inputs[0])) {
    trip.insert(trip.begin(), cast);
    if (program.dtype(cast->inputs[0]) == program.dtype(last.outputs[0])) return trip;
  }
  return {};
}

// Reports either way.
bool may_go(const Program& program, const PassContext::Nodes& trip, const PassContext& context) {
  const ValueId start = trip.front()->inputs[0];
  const DType dtype = program.dtype(start);
  if (trip.size() == 1) {
    context.applied(trip, "removed, since its input is ", dtype, " already");
    return true;
  }
  const auto result_of = [&](const Node* cast) { return program.dtype(cast->outputs[0]); };
  const auto first_to_lose = [&](std::optional<IntegerRange> range) {
    return std::ranges::find_if_not(
        trip, [&](const Node* cast) { return holds(result_of(cast), dtype, range); });
  };
  const std::optional<IntegerRange>& range = program.producer(start).range;
  const auto lossy = first_to_lose(range);
  if (lossy == trip.end()) {
    const bool needs_range = first_to_lose({}) != trip.end();
    context.applied(trip, "the round trip from ", dtype, " is removed, since it loses nothing",
                    needs_range ? concat(" in the declared range, ", text_of_range(*range)) : "");
    return true;
  }
  const DType through = result_of(*lossy);
  const bool only_rounds = std::ranges::all_of(
      trip, [&](const Node* cast) { return !is_integer(result_of(cast)) && is_plain(*cast); });
  if (is_integer(dtype)) {
    context.refused(
        trip, through, " does not hold ",
        range ? concat("the declared range, ", text_of_range(*range))
              : concat("every ", dtype, ", and the trip does not start at an input with a range"));
  } else if (!only_rounds) {
    context.refused(trip, "a cast on the way does more than round to the nearest float");
  } else if (!context.allows_precision_change()) {
    context.refused(trip, "the way through ", through,
                    " rounds, and allow_precision_change is off");
  } else {
    context.applied(trip, "the round trip from ", dtype, " is removed, with its rounding to ",
                    through);
    return true;
  }
  return false;
}

}  // namespace

void remove_casts(Program& program, const PassContext& context) {
  program.sweep([&](Node& node) {
    const PassContext::Nodes trip = find_trip(program, node);
    if (!trip.empty() && may_go(program, trip, context))
      program.bypass(node, trip.front()->inputs[0]);
  });
}

}  // namespace normfuse::graph
